/* Writes the made-up traces that the format tests read: `make_trace NAME > FILE`. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trace/writer.h"

#define MILLISECOND UINT64_C(1000000)
#define READ_WRITE (REGION_READ | REGION_WRITE)
#define SLOT_PAGES 256
#define SLOTS 6
#define PICK(dice, array) (array)[g_rand_int_range(dice, 0, G_N_ELEMENTS(array))]

static struct trace_writer *writer;
static uint64_t now;
static uint32_t module, last_process, last_space;

struct process {
	uint32_t id, space, pid;
	bool mapped[SLOTS];
};

static uint64_t address_of(uint64_t page)
{
	return UINT64_C(0x7f0000000000) + page * PAGE_BYTES;
}

static uint32_t text(const char *string)
{
	return trace_write_string(writer, string);
}

static uint32_t location_of(const struct trace_line *lines, size_t count)
{
	static uint64_t address = 0x1000;
	uint32_t location = trace_write_location(writer, module, address++);

	trace_write_lines(writer, location, lines, count);
	return location;
}

static uint32_t below(uint32_t parent, uint32_t location)
{
	return trace_write_stack(writer, &(struct trace_stack){parent, location, 0});
}

static uint32_t call(uint32_t parent, const char *function, const char *file, uint32_t line)
{
	return below(parent, location_of(&(struct trace_line){function, file, line}, 1));
}

static void emit(const struct process *process, struct change change)
{
	change.time = now;
	change.process = process->id;
	change.space = process->space;
	change.tid = change.tid ? change.tid : process->pid;
	trace_write_change(writer, &change);
}

static void emit_range(const struct process *process, struct change change, uint32_t stack,
		       uint64_t page, uint64_t pages)
{
	change.stack = stack;
	change.start = address_of(page);
	change.end = address_of(page + pages);
	emit(process, change);
}

static void map(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages,
		uint32_t file)
{
	struct change mmap_call = {.type = CHANGE_CALL};

	mmap_call.call.name = CALL_MMAP;
	mmap_call.call.args[1] = pages * PAGE_BYTES;
	mmap_call.call.result = (int64_t)address_of(page);
	emit_range(process, (struct change){CHANGE_MAP, .region = {0, READ_WRITE, file, 0}}, stack,
		   page, pages);
	emit_range(process, mmap_call, stack, page, pages);
}

static void fill(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages)
{
	emit_range(process, (struct change){.type = CHANGE_FILL}, stack, page, pages);
}

static void drop(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages)
{
	emit_range(process, (struct change){.type = CHANGE_DROP}, stack, page, pages);
}

static void mark(const struct process *process, const char *name)
{
	now += MILLISECOND;
	emit(process, (struct change){CHANGE_MARK, .mark = {text(name)}});
	now += MILLISECOND;
}

static void name_process(const struct process *process, enum change_type type, uint32_t parent,
			 const char *comm)
{
	emit(process, (struct change){type, .identity = {process->pid, parent, text(comm),
							 text(comm), text("/")}});
}

static struct process start(const struct process *parent, uint32_t pid, const char *comm)
{
	struct process process = parent ? *parent : (struct process){0};

	process.id = ++last_process;
	process.space = ++last_space;
	process.pid = pid;
	emit(&process, (struct change){CHANGE_SPACE_START, .birth = {parent ? parent->space : 0}});
	name_process(&process, CHANGE_PROCESS_START, parent ? parent->id : 0, comm);
	return process;
}

static void enter_new_space(struct process *process, const char *comm)
{
	*process = (struct process){process->id, ++last_space, process->pid, {false}};
	emit(process, (struct change){.type = CHANGE_SPACE_START});
	name_process(process, CHANGE_PROCESS_EXEC, 0, comm);
}

static void exec(struct process *process, const char *comm)
{
	emit(process, (struct change){.type = CHANGE_SPACE_END});
	enter_new_space(process, comm);
}

static void leave(const struct process *process, int status)
{
	now += MILLISECOND;
	emit(process, (struct change){CHANGE_PROCESS_EXIT, .exit = {status}});
	emit(process, (struct change){.type = CHANGE_SPACE_END});
}

/* One second, whose figures the tests know: see STORY in harness.py. */
static void story(void)
{
	const struct trace_line inlined[] = {{"new_node", "list.h", 7}, {"leak", "app.c", 30}};
	uint32_t entry = call(STACK_NONE, "main", "app.c", 10);
	uint32_t reserve = call(entry, "reserve", "app.c", 15),
		 load = call(entry, "load", "app.c", 20);
	uint32_t leak = below(entry, location_of(inlined, 2)),
		 trim = call(entry, "trim", "app.c", 40);
	struct process app = start(NULL, 100, "app"), child;

	map(&app, reserve, 0, 4096, 0);
	map(&app, load, 8192, 256,
	    trace_write_file(writer, &(struct trace_file){"/data/index", 8, 1, 9}));
	emit_range(&app, (struct change){.type = CHANGE_FILL, .kind = KIND_FILE}, load, 8192, 256);
	fill(&app, load, 0, 1024);
	now = 200 * MILLISECOND;
	mark(&app, "warm");
	for (unsigned i = 0; i < 64; i++, now += 5 * MILLISECOND)
		fill(&app, leak, 1024 + 32 * i, 32);
	child = start(&app, 101, "worker");
	now = 600 * MILLISECOND;
	emit_range(&child, (struct change){.type = CHANGE_FILL, .flags = PAGES_COPIED},
		   call(entry, "rewrite", "app.c", 50), 0, 256);
	emit(&child, (struct change){.type = CHANGE_OOM});
	leave(&child, SIGKILL);
	now = 700 * MILLISECOND;
	drop(&app, trim, 0, 512);
	now = 800 * MILLISECOND;
	mark(&app, "done");
	now = 999 * MILLISECOND;
	leave(&app, 0);
}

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
static void disorder(void)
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

	module = trace_write_module(writer, &(struct trace_module){"/lib/libc.so.6", "c0ffee02"});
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

/* As disorder, but attached, with more of what befalls a process, and with ties in time. */
static void tangle(uint32_t seed)
{
	static const char *const names[] = {"alpha", "beta", "gamma", "delta"};
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	g_autoptr(GArray) stacks = tangled_stacks(dice);
	struct process processes[6] = {attach(dice, 100, "alpha")};
	unsigned alive = 2, pid = 102;

	processes[1] = attach(dice, 101, "beta");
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
		} else if (choice >= 8 && choice < 20) {
			name_process(process, CHANGE_PROCESS_RENAME, 0, PICK(dice, names));
		} else if (choice >= 20 && choice < 23) {
			emit(process, (struct change){CHANGE_MARK, .mark = {text("lap")}});
		} else if (choice >= 23 && choice < 27) {
			emit_range(
				process,
				(struct change){CHANGE_ALTER,
						.region = {0, REGION_READ, 0,
							   choice % 2 ? text("[anon:named]") : 0}},
				stack, 100, 600);
		} else {
			change_slot(dice, process, stack);
		}
		if (g_rand_boolean(dice))
			now += g_rand_int_range(dice, 1, 8 * MILLISECOND);
	}
}

/* Each name starts with a word that the tests look for. */
static void hostile(void)
{
	static const char *const names[] = {
		"markup</script><img src=x onerror=\"alert(1)\"><!--]]>&amp;",
		"quotes\"'`${x}\\",
		"semi;colon,comma",
		"new\nline\r\ttab",
		"escape\033[31m\033]0;x\a\xc2\x9b\xe2\x80\xae",
		"=formula(A1)",
		"invalid\xff\xc0\x80\xed\xa0\x80\xef\xbf\xbf",
		"digits 42",
	};
	struct process first = start(NULL, 100, "first");

	for (unsigned i = 0; i < G_N_ELEMENTS(names); i++) {
		struct process process = start(&first, 101 + i, names[i]);
		uint32_t stack;

		module = trace_write_module(writer, &(struct trace_module){names[i], ""});
		stack = call(call(STACK_NONE, "main", "app.c", 1), names[i], names[i], 2);
		emit(&process, (struct change){CHANGE_THREAD, .thread = {text(names[i])}});
		map(&process, stack, 0, 256,
		    trace_write_file(writer, &(struct trace_file){names[i], 8, 1, i}));
		fill(&process, stack, 0, 256);
		mark(&process, names[i]);
	}
}

/* 100,000 stacks, one page each, that branch ten ways five times and end in `tail` more calls. */
static void many_stacks(unsigned tail)
{
	enum { STACKS = 100000, FUNCTIONS = 5000 };
	static uint32_t locations[FUNCTIONS];
	g_autoptr(GRand) dice = g_rand_new_with_seed(7);
	uint32_t entry = call(STACK_NONE, "main", "app.c", 1);
	struct process app = start(NULL, 100, "app");

	for (unsigned i = 0; i < FUNCTIONS; i++) {
		g_autofree char *name = g_strdup_printf("service::Handler<Request%u>::process", i);

		locations[i] = location_of(&(struct trace_line){name, "src/handler.cc", i + 1}, 1);
	}
	map(&app, entry, 0, STACKS, 0);
	for (unsigned i = 0; i < STACKS; i++, now += MILLISECOND / 10) {
		uint32_t stack = entry;

		for (unsigned place = STACKS / 10; place; place /= 10)
			stack = below(stack, locations[i / place % FUNCTIONS]);
		for (unsigned depth = 0; depth < tail; depth++)
			stack = below(stack, locations[g_rand_int_range(dice, 0, FUNCTIONS)]);
		fill(&app, stack, i, 1);
	}
}

/* 60,000 regions in one process, then 5,000 short-lived processes, each with a mark. */
static void crowd(void)
{
	uint32_t entry = call(STACK_NONE, "main", "app.c", 1);
	struct process app = start(NULL, 100, "app");

	for (uint64_t page = 0; page < 3 * 60000; page += 3, now += MILLISECOND / 10) {
		map(&app, entry, page, 2, 0);
		fill(&app, entry, page, 1);
	}
	for (unsigned i = 0; i < 5000; i++) {
		struct process job = start(NULL, 101 + i, "job");

		map(&job, entry, 0, 64, 0);
		fill(&job, entry, 0, 1 + i % 64);
		mark(&job, "tick");
		leave(&job, 0);
	}
}

/* The parent leaks a page before each fork. Each child touches one of its own, and a few stay. */
static void forks(void)
{
	uint32_t leak = call(STACK_NONE, "leak", "app.c", 1),
		 work = call(STACK_NONE, "work", "app.c", 2);
	struct process app = start(NULL, 100, "app");

	for (unsigned i = 0; i < 3000; i++) {
		struct process job;

		fill(&app, leak, 1 + i, 1);
		job = start(&app, 101 + i, "job");
		fill(&job, work, 0, 1);
		if (i % 1000 != 999)
			leave(&job, 0);
	}
	mark(&app, "done");
}

/* Job N of 500 starts at 10N ms, holds N pages from 2 to 3 ms into its life, and one until 5 ms. */
static void build(void)
{
	uint32_t parse = call(STACK_NONE, "parse", "cc.c", 1);

	for (unsigned i = 1; i <= 500; i++) {
		struct process job;

		now = 10 * MILLISECOND * i;
		job = start(NULL, 100 + i, "cc");
		now += 2 * MILLISECOND;
		map(&job, parse, 0, 500, 0);
		fill(&job, parse, 0, i);
		now += MILLISECOND;
		drop(&job, parse, 1, 499);
		now += MILLISECOND;
		leave(&job, 0);
	}
}

/* One line fills a region through two callers. Once it is gone, a larger one stays untouched. */
static void remapping(void)
{
	uint32_t copy = location_of(&(struct trace_line){"copy", "app.c", 3}, 1);
	uint32_t north = call(STACK_NONE, "north", "app.c", 1),
		 south = call(STACK_NONE, "south", "app.c", 2);
	struct process app = start(NULL, 100, "app");

	now += MILLISECOND;
	map(&app, north, 0, 256, 0);
	fill(&app, below(north, copy), 0, 128);
	fill(&app, below(south, copy), 128, 128);
	mark(&app, "full");
	drop(&app, north, 0, 256);
	emit_range(&app, (struct change){.type = CHANGE_UNMAP}, north, 0, 256);
	mark(&app, "gone");
	map(&app, south, 1000, 2560, 0);
	mark(&app, "reserved");
}

/* 100,000 processes of two programs, one after the other, each with one page. */
static void swarm(void)
{
	uint32_t work = call(STACK_NONE, "work", "app.c", 1);

	for (unsigned i = 0; i < 100000; i++) {
		struct process job = start(NULL, 101 + i, i % 2 ? "odd" : "even");

		now += MILLISECOND;
		fill(&job, work, 0, 1);
		leave(&job, 0);
	}
}

/* 3,000 processes, one after the other, that each take a page and then another name. */
static void renamed_jobs(void)
{
	uint32_t work = call(STACK_NONE, "work", "app.c", 1);

	for (unsigned i = 0; i < 3000; i++) {
		struct process job = start(NULL, 101 + i, "job");

		fill(&job, work, 0, 1);
		now += 2 * MILLISECOND;
		name_process(&job, CHANGE_PROCESS_RENAME, 0, "worker");
		leave(&job, 0);
	}
}

/* A server shows its state in its name. Each of 100,000 requests has one of 500 stacks. */
static void renaming_server(void)
{
	struct process app = start(NULL, 100, "idle");
	uint32_t stacks[500];

	for (unsigned i = 0; i < G_N_ELEMENTS(stacks); i++)
		stacks[i] = call(STACK_NONE, "serve", "app.c", 1 + i);
	for (unsigned i = 0; i < 100000; i++, now += MILLISECOND) {
		name_process(&app, CHANGE_PROCESS_RENAME, 0, "busy");
		fill(&app, stacks[i % G_N_ELEMENTS(stacks)], i, 1);
		name_process(&app, CHANGE_PROCESS_RENAME, 0, "idle");
	}
}

/* It frees 4 MiB, and then logs its exit to a new page. */
static void teardown(void)
{
	uint32_t load = call(STACK_NONE, "load", "app.c", 1);
	struct process app = start(NULL, 100, "app");

	fill(&app, load, 0, 1024);
	drop(&app, load, 0, 1024);
	fill(&app, call(STACK_NONE, "log", "app.c", 2), 0, 1);
	leave(&app, 0);
}

int main(int argc, char **argv)
{
	const char *name = argc == 2 ? argv[1] : "";
	const char *command =
		strcmp(name, "hostile") ? "./app --serve" : "</title><b>&\"\033[1m\xff";
	uint32_t seed =
		g_str_has_prefix(name, "tangle-") ? strtoul(strchr(name, '-') + 1, NULL, 10) : 0;
	g_autoptr(GError) error = NULL;

	writer = trace_writer_create(STDOUT_FILENO,
				     &(struct trace_header){TARGET_COMMAND, command, "6.1.0",
							    "0.1.0", 1700000000000 * MILLISECOND});
	module = trace_write_module(writer, &(struct trace_module){"/opt/app", "c0ffee01"});
	if (!seed)
		trace_write_change(writer, &(struct change){.type = CHANGE_READY});
	if (seed)
		tangle(seed);
	else if (!strcmp(name, "story"))
		story();
	else if (!strcmp(name, "disorder"))
		disorder();
	else if (!strcmp(name, "hostile"))
		hostile();
	else if (!strcmp(name, "wide") || !strcmp(name, "wide_and_deep"))
		many_stacks(strcmp(name, "wide") ? 18 : 1);
	else if (!strcmp(name, "crowd"))
		crowd();
	else if (!strcmp(name, "forks"))
		forks();
	else if (!strcmp(name, "build"))
		build();
	else if (!strcmp(name, "remapping"))
		remapping();
	else if (!strcmp(name, "swarm"))
		swarm();
	else if (!strcmp(name, "renamed_jobs"))
		renamed_jobs();
	else if (!strcmp(name, "renaming_server"))
		renaming_server();
	else if (!strcmp(name, "teardown"))
		teardown();
	else if (strcmp(name, "empty") != 0)
		g_error("no trace is called '%s'", name);
	trace_write_change(writer, &(struct change){CHANGE_TICK, .time = now});
	if (!trace_writer_finish(writer, &error))
		g_error("%s", error->message);
	trace_writer_destroy(writer);
	return 0;
}
