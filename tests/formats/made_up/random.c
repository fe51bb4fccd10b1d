/* Traces of seeded disorder. */
#include <string.h>

#include "traces.h"

#define SLOT_PAGES 256
#define MEAN 8192 /* bytes between samples */
#define PICK(dice, array) (array)[g_rand_int_range(dice, 0, G_N_ELEMENTS(array))]

static void change_slot(GRand *dice, struct process *process, uint32_t stack)
{
	unsigned slot = g_rand_int_range(dice, 0, SLOTS), other = (slot + 1) % SLOTS;
	uint64_t base = (uint64_t)slot * 2 * SLOT_PAGES;
	uint64_t page = base + g_rand_int_range(dice, 0, SLOT_PAGES - 40);
	uint64_t pages = g_rand_int_range(dice, 1, 40);
	unsigned choice = g_rand_int_range(dice, 0, 20);
	struct change change = {CHANGE_FILL, slot % KIND_COUNT,
				.tid = process->pid + choice % 2 * 1000};

	if (!process->mapped[slot] || choice == 0) {
		map(process, stack, base, SLOT_PAGES, 0);
		process->mapped[slot] = true;
	} else if (choice == 1) {
		drop(process, stack, base, SLOT_PAGES);
		emit_range(process, (struct change){.type = CHANGE_UNMAP}, stack, base, SLOT_PAGES);
		process->mapped[slot] = false;
	} else if (choice == 2 && process->mapped[other]) {
		emit_range(
			process,
			(struct change){CHANGE_MOVE, .move = {address_of(other * 2 * SLOT_PAGES)}},
			stack, page, pages);
	} else if (choice == 3) {
		emit(process,
		     (struct change){CHANGE_UNPLACED, .stack = stack, .amount = {(int64_t)pages}});
		now += pages * MILLISECOND;
		emit(process, (struct change){CHANGE_UNPLACED, .stack = stack,
					      .flags = PAGES_SETTLED, .amount = {-(int64_t)pages}});
		emit_range(process, (struct change){CHANGE_FILL, .flags = PAGES_SETTLED}, stack,
			   page, pages);
	} else if (choice == 4) {
		emit(process, (struct change){CHANGE_UNPLACED, .stack = stack,
					      .amount = {g_rand_int_range(dice, -2, 3)}});
	} else if (choice < 9) {
		drop(process, stack, page, pages);
	} else {
		change.flags = choice == 9 ? PAGES_COPIED : 0;
		emit_range(process, change, stack, page, pages);
	}
}

/* Seeded disorder: every kind of change, in processes that fork, exec, are renamed and exit. */
void disorder(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(5);
	struct process processes[3] = {start(NULL, 100, "first")};
	uint32_t stacks[10] = {call(STACK_NONE, "main", "app.c", 1)};
	unsigned alive = 1;

	for (unsigned i = 1; i < G_N_ELEMENTS(stacks); i++)
		stacks[i] =
			call(stacks[i / 3], (char[]){'f', '_', 'a' + i % 7, 0}, "app.c", 10 * i);
	for (unsigned step = 1; step <= 3000; step++) {
		now += g_rand_int_range(dice, 1, MILLISECOND);
		change_slot(dice, &processes[g_rand_int_range(dice, 0, alive)],
			    stacks[g_rand_int_range(dice, 0, G_N_ELEMENTS(stacks))]);
		if (step % 97 == 0)
			emit_range(&processes[0],
				   (struct change){CHANGE_ALTER,
						   .region = {0, REGION_READ, 0,
							      step % 2 ? text("[anon:named]") : 0}},
				   stacks[0], 100, 600);
		if (step % 700 == 0)
			mark(&processes[0], "lap");
		if (step == 500 || step == 1100 || step == 2300) {
			processes[alive] = start(&processes[alive - 1], 100 + alive, "forked");
			alive++;
		}
		if (step == 1300)
			name_process(&processes[1], CHANGE_PROCESS_RENAME, 0, "renamed");
		if (step == 1500)
			exec(&processes[2], "second");
		if (step == 2000)
			leave(&processes[--alive], 0);
	}
}

/* Few call sites, each with several callers and callees, and the stacks that have no call site. */
static GArray *tangled_stacks(GRand *dice)
{
	static const uint32_t labels[] = {STACK_EXEC, STACK_LOST, STACK_UNATTRIBUTED};
	const struct trace_line inlined[] = {{"push", "list.h", 7}, {"enqueue", "app.c", 50}};
	GArray *stacks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint32_t entry = call(STACK_NONE, "main", "app.c", 1);
	uint32_t callers[] = {entry, call(entry, "serve", "app.c", 2),
			      call(entry, "reload", "app.c", 3), STACK_TRUNCATED};
	uint32_t sites[] = {location_of(&(struct trace_line){"parse", "app.c", 10}, 1),
			    location_of(&(struct trace_line){"parse", "app.c", 20}, 1),
			    location_of(&(struct trace_line){"parse", "other.c", 10}, 1),
			    location_of(&(struct trace_line){"stripped", "", 0}, 1),
			    location_of(inlined, 2),
			    trace_write_location(writer, module, 0xbeef)};
	uint32_t actor = trace_write_stack(
		writer, &(struct trace_stack){STACK_KERNEL, 0, text("[kswapd0]")});

	module = trace_write_module(
		writer, &(struct trace_module){"/lib/libc.so.6", .build_id = "c0ffee02"});
	for (unsigned i = 0; i < 24; i++) {
		uint32_t stack = below(PICK(dice, callers), sites[i % G_N_ELEMENTS(sites)]);

		if (g_rand_boolean(dice))
			stack = call(stack, i % 4 ? "__memset_avx2" : "malloc", "", 0);
		g_array_append_val(stacks, stack);
	}
	return g_array_append_val(g_array_append_vals(stacks, labels, G_N_ELEMENTS(labels)), actor);
}

static struct process attach(GRand *dice, uint32_t pid, const char *comm)
{
	struct process process = start(NULL, pid, comm);
	uint32_t file = trace_write_file(writer, &(struct trace_file){"/data/index", 8, 1, 9});

	for (uint64_t slot = 0; slot < SLOTS - 1; slot++) {
		map(&process, STACK_BEFORE_TRACING, slot * 2 * SLOT_PAGES, SLOT_PAGES,
		    slot % KIND_COUNT == KIND_FILE ? file : 0);
		emit_range(&process,
			   (struct change){CHANGE_FILL, slot % KIND_COUNT, .flags = PAGES_BASELINE},
			   STACK_BEFORE_TRACING, slot * 2 * SLOT_PAGES,
			   g_rand_int_range(dice, 1, SLOT_PAGES));
		process.mapped[slot] = true;
	}
	return process;
}

/* The child works in its parent's space, and then execs. */
static struct process borrow_space(GRand *dice, struct process *parent, uint32_t pid,
				   uint32_t stack)
{
	struct process child = *parent;

	child.id = ++last_process;
	child.pid = pid;
	name_process(&child, CHANGE_PROCESS_START, parent->id, "spawning");
	for (unsigned i = 0; i < 8; i++, now += MILLISECOND)
		change_slot(dice, &child, stack);
	memcpy(parent->mapped, child.mapped, sizeof(child.mapped));
	enter_new_space(&child, "spawned");
	return child;
}

/* Blocks lie at few addresses of the anonymous slots, so that a free tends to meet one. */
static void change_heap(GRand *dice, const struct process *process, uint32_t stack)
{
	static const uint64_t sizes[] = {24, 100, 1000, 5000, 30001, MEAN * SAMPLER_EXACT_FACTOR};
	unsigned slot = g_rand_int_range(dice, 0, SLOTS / KIND_COUNT) * KIND_COUNT;
	uint64_t address = address_of((uint64_t)slot * 2 * SLOT_PAGES) +
			   UINT64_C(20000) * g_rand_int_range(dice, 0, 30);
	uint64_t size = PICK(dice, sizes);
	unsigned choice = g_rand_int_range(dice, 0, 100);

	if (choice == 0) {
		trace_write_change(
			writer, &(struct change){CHANGE_LOSS, .time = now, .loss = {3, 0, 1000}});
		set_sampling(process, SAMPLING_LOST, MEAN);
	} else if (choice < 6) {
		set_sampling(process, process->pid % 4 == 1 ? SAMPLING_STATIC : SAMPLING_ON, MEAN);
	} else if (choice < 35) {
		emit_block(process, CHANGE_BLOCK_FREE, STACK_NONE, address, 0);
	} else if (choice < 40) {
		emit_block(process, CHANGE_BLOCK_BEGIN, stack, address,
			   MEAN * SAMPLER_EXACT_FACTOR);
	} else if (process->mapped[slot]) {
		emit_block(process, CHANGE_BLOCK, stack, address, size);
	}
}

/* The count and the pages need not agree, as while an audit is due or after a loss. */
static void change_sharing(GRand *dice, struct process *process, const struct process *other,
			   uint32_t stack)
{
	unsigned slot = g_rand_int_range(dice, 0, SLOTS), choice = g_rand_int_range(dice, 0, 12);
	uint64_t base = (uint64_t)slot * 2 * SLOT_PAGES, pages = g_rand_int_range(dice, 1, 80);
	uint64_t page = base + g_rand_int_range(dice, 0, SLOT_PAGES - 80);
	struct change change = {CHANGE_DROP, slot % KIND_COUNT, .flags = PAGES_SWAPPED};

	if (choice == 0 && change.kind != KIND_ANON) {
		drop(process, stack, base, SLOT_PAGES);
		map(process, stack, base, SLOT_PAGES,
		    trace_write_file(writer, &(struct trace_file){"/data/index", 8, 1, 9}));
		process->mapped[slot] = true;
	}
	if (choice == 0 || !process->mapped[slot] || change.kind == KIND_FILE)
		return;
	if (choice == 1)
		change = (struct change){CHANGE_SAME_PAGES,
					 .same = {other->space, address_of(page)}};
	else if (choice == 2)
		change = (struct change){.type = CHANGE_IN_SWAP, .kind = change.kind};
	else if (choice < 6)
		change.type = CHANGE_FILL;
	emit_range(process, change, stack, page, pages);
	if (choice > 1 && change.kind == KIND_ANON)
		emit(process,
		     (struct change){CHANGE_SWAP,
				     .amount = {change.type == CHANGE_FILL ? -(int64_t)pages / 8
									   : (int64_t)pages / 2}});
}

/*
 * As disorder, but attached, with more of what befalls a process, and with ties in time. From the
 * second seed on, it has swap.
 */
void tangle(uint32_t seed, bool has_samples)
{
	static const char *const names[] = {"alpha", "beta", "gamma", "delta"};
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	g_autoptr(GArray) stacks = tangled_stacks(dice);
	struct process processes[6] = {attach(dice, 100, "alpha")};
	unsigned alive = 2, pid = 102;

	processes[1] = attach(dice, 101, "beta");
	if (has_samples)
		set_sampling(&processes[0], SAMPLING_ON, MEAN);
	trace_write_change(writer, &(struct change){.type = CHANGE_READY});
	for (unsigned step = 0; step < 1200; step++) {
		struct process *process = &processes[g_rand_int_range(dice, 0, alive)];
		uint32_t stack =
			g_array_index(stacks, uint32_t, g_rand_int_range(dice, 0, stacks->len));
		unsigned choice = g_rand_int_range(dice, 0, 400);
		bool has_room = alive < G_N_ELEMENTS(processes);

		if (choice < 3 && has_room) {
			processes[alive++] = start(process, pid++, PICK(dice, names));
			now++; /* so that a TIME can name the child's first instant */
		} else if (choice < 4 && has_room) {
			processes[alive++] = borrow_space(dice, process, pid++, stack);
		} else if (choice == 4) {
			exec(process, PICK(dice, names));
		} else if (choice >= 5 && choice < 8 && alive > 2) {
			leave(process, 0);
			*process = processes[--alive];
		} else if (choice < 20) {
			name_process(process, CHANGE_PROCESS_RENAME, 0, PICK(dice, names));
		} else if (choice < 23) {
			emit(process, (struct change){CHANGE_MARK, .mark = {text("lap")}});
		} else if (choice < 27) {
			emit_range(
				process,
				(struct change){CHANGE_ALTER,
						.region = {0, REGION_READ, 0,
							   choice % 2 ? text("[anon:named]") : 0}},
				stack, 100, 600);
		} else if (choice < 80 && seed > 1) {
			change_sharing(dice, process, &processes[choice % alive], stack);
		} else if (has_samples && choice % 2) {
			change_heap(dice, process, stack);
		} else {
			change_slot(dice, process, stack);
		}
		if (g_rand_boolean(dice))
			now += g_rand_int_range(dice, 1, 8 * MILLISECOND);
	}
}
