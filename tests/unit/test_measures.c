/* Swap and sharing in the ledger and the aggregator, against a model with a number for each page.
 */
#include <math.h>

#include "containers/interner.h"
#include "query/aggregator.h"
#include "trace_builder.h"
#include "unit.h"

#define PROCESSES 6
#define ANON_PAGES 96
#define FILE_PAGES 32
#define PAGES (ANON_PAGES + 2 * FILE_PAGES) /* one file is mapped twice, behind the rest */
#define STACKS STACK_FIRST_FREE
#define STEPS 1500

struct model_page {
	uint32_t number, stack; /* 0 for no page */
	enum page_kind kind;
	bool is_swapped;
};

struct model {
	struct builder *builder;
	GRand *dice;
	struct model_page pages[PROCESSES + 1][PAGES];
	bool is_alive[PROCESSES + 1];
	uint32_t processes, numbers;
	GArray *checks;
};

/* What the model held at a mark. */
struct check {
	double bytes[MEASURE_COUNT][PROCESSES + 1][STACKS][KIND_COUNT];
};

static uint32_t roll(struct model *model, uint32_t first, uint32_t end)
{
	return g_rand_int_range(model->dice, (int)first, (int)end);
}

/* Keeps the kernel's count of swap in step. */
static void set_page(struct model *model, uint32_t index, struct model_page page)
{
	struct model_page *old = &model->pages[model->builder->process][index];
	int pages = (page.is_swapped && page.kind == KIND_ANON) -
		    (old->is_swapped && old->kind == KIND_ANON);

	if (pages)
		BUILD(model->builder, CHANGE_SWAP, .amount.pages = pages);
	*old = page;
}

static void touch(struct model *model, uint32_t first, uint32_t count, uint32_t flags)
{
	enum page_kind kind = first < ANON_PAGES || flags & PAGES_COPIED ? KIND_ANON : KIND_SHMEM;
	uint32_t stack = roll(model, STACK_EXEC, STACKS);

	BUILD(model->builder, CHANGE_FILL, PAGE_RANGE(first, count), .stack = stack, .kind = kind,
	      .flags = flags);
	for (uint32_t i = first; i < first + count; i++) {
		struct model_page page = model->pages[model->builder->process][i];

		if (!(flags & PAGES_SWAPPED && page.is_swapped && page.kind == kind))
			page = (struct model_page){kind == KIND_ANON
							   ? ++model->numbers
							   : 1 + (i - ANON_PAGES) % FILE_PAGES,
						   stack, .kind = kind};
		page.is_swapped = false;
		set_page(model, i, page);
	}
}

static void drop(struct model *model, uint32_t first, uint32_t count, uint32_t flags)
{
	BUILD(model->builder, CHANGE_DROP, PAGE_RANGE(first, count), .flags = flags);
	for (uint32_t i = first; i < first + count; i++) {
		struct model_page page = model->pages[model->builder->process][i];

		page.is_swapped = page.number;
		set_page(model, i, flags ? page : (struct model_page){0});
	}
}

static void move(struct model *model, uint32_t first, uint32_t count)
{
	uint32_t to = (first + ANON_PAGES / 2) % (ANON_PAGES - count);

	BUILD(model->builder, CHANGE_MOVE, PAGE_RANGE(first, count), .move.to = to * PAGE_BYTES);
	for (uint32_t i = 0; i < count; i++) {
		set_page(model, to + i, model->pages[model->builder->process][first + i]);
		set_page(model, first + i, (struct model_page){0});
	}
}

static void join(struct model *model, uint32_t index)
{
	uint32_t other = roll(model, 1, model->processes + 1), there = roll(model, 0, ANON_PAGES);
	struct model_page *page = &model->pages[model->builder->process][index];

	if (!model->is_alive[other] || !page->number || !model->pages[other][there].number)
		return;
	BUILD(model->builder, CHANGE_SAME_PAGES, PAGE_RANGE(index, 1),
	      .same = {other, there * PAGE_BYTES});
	page->number = model->pages[other][there].number;
}

static void fork_process(struct model *model)
{
	uint32_t parent = model->builder->process;

	model->is_alive[++model->processes] = true;
	build_fork(model->builder, model->processes, 100 + model->processes, "child");
	for (uint32_t i = 0; i < PAGES; i++)
		set_page(model, i, model->pages[parent][i]);
}

static void change_pages(struct model *model)
{
	uint32_t first = roll(model, 0, PAGES), count = roll(model, 1, 9);
	const struct model_page *page = &model->pages[model->builder->process][first];
	uint32_t choice = roll(model, 0, 8);

	count = MIN(count, (first < ANON_PAGES ? ANON_PAGES : PAGES) - first);
	if (choice < 2)
		touch(model, first, count, choice ? PAGES_COPIED : 0);
	else if (choice < 4)
		drop(model, first, count, choice == 3 ? PAGES_SWAPPED : 0);
	else if (choice < 6 && page->is_swapped &&
		 (page->kind == KIND_ANON) == (first < ANON_PAGES))
		touch(model, first, 1, PAGES_SWAPPED);
	else if (choice == 6 && first < ANON_PAGES)
		move(model, first, count);
	else if (choice == 7 && first < ANON_PAGES)
		join(model, first);
}

static bool counts(const struct model *model, uint32_t slot, enum measure measure)
{
	const struct model_page *page = &model->pages[slot / PAGES][slot % PAGES];

	return model->is_alive[slot / PAGES] && page->number &&
	       (!page->is_swapped || measure & MEASURE_SWAP);
}

static void add_check(struct model *model)
{
	struct check check = {0};

	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		g_autofree unsigned *sharers = g_new0(unsigned, model->numbers + 1);

		for (uint32_t slot = 0; slot < (PROCESSES + 1) * PAGES; slot++)
			sharers[model->pages[slot / PAGES][slot % PAGES].number] +=
				counts(model, slot, measure);
		for (uint32_t slot = 0; slot < (PROCESSES + 1) * PAGES; slot++) {
			const struct model_page *page = &model->pages[slot / PAGES][slot % PAGES];

			if (counts(model, slot, measure))
				check.bytes[measure][slot / PAGES][page->stack][page->kind] +=
					(double)PAGE_BYTES /
					(measure & MEASURE_ONCE ? sharers[page->number] : 1);
		}
	}
	build_mark(model->builder, "check");
	g_array_append_val(model->checks, check);
}

static void play(struct model *model)
{
	uint32_t file =
		trace_write_file(model->builder->writer, &(struct trace_file){"/shm", .inode = 1});

	for (uint32_t first = ANON_PAGES; first < PAGES; first += FILE_PAGES)
		BUILD(model->builder, CHANGE_MAP, PAGE_RANGE(first, FILE_PAGES),
		      .region = {.flags = REGION_SHMEM, .file = file});
	for (unsigned step = 1; step <= STEPS; step++) {
		uint32_t next = roll(model, 1, model->processes + 1);

		change_pages(model);
		if (step % (STEPS / PROCESSES) == 0 && model->processes < PROCESSES)
			fork_process(model);
		else if (model->is_alive[next])
			build_switch(model->builder, next);
		if (step % 400 == 399 && model->builder->process != model->processes) {
			model->is_alive[model->builder->process] = false;
			build_exit(model->builder);
			build_switch(model->builder, model->processes);
		}
		if (!roll(model, 0, 10))
			add_check(model);
	}
}

struct sums {
	int64_t bytes[PROCESSES + 1][STACKS][KIND_COUNT];
};

static void add(void *sums, const struct space *space, const struct blame *blame, int64_t bytes)
{
	((struct sums *)sums)->bytes[space->id][blame->toucher][blame->kind] += bytes;
}

static void compare(const struct sums *sums, const struct check *check, enum measure measure,
		    const struct totals *totals)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
		double expected = 0;
		int64_t total = 0;

		for (uint32_t slot = 0; slot < (PROCESSES + 1) * STACKS; slot++) {
			double bytes = check->bytes[measure][slot / STACKS][slot % STACKS][kind];
			int64_t got = sums->bytes[slot / STACKS][slot % STACKS][kind];

			assert_true(fabs((double)got - bytes) <= (measure & MEASURE_ONCE ? 8 : 0));
			expected += bytes;
			total += got;
		}
		assert_int_equal(total, llround(expected));
		assert_int_equal(total, totals_of_kind(totals, kind, measure));
	}
}

/* Where nobody asks for single pages, forks are counted in another way. */
static void compare_totals(struct replay *quiet, const struct replay *asked)
{
	assert_true(replay_run_to(quiet, replay_instant(asked), NULL));
	assert_memory_equal(replay_totals(quiet), replay_totals(asked), sizeof(struct totals));
}

static void check_model(uint32_t seed, unsigned fields)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	g_autoptr(GArray) checks = g_array_new(FALSE, FALSE, sizeof(struct check));
	struct model model = {
		builder,	 dice, .is_alive[1] = true, .processes = 1, .numbers = FILE_PAGES,
		.checks = checks};
	g_autoptr(Trace) trace = (play(&model), builder_open(builder));
	g_autoptr(Selection) selection = selection_create(trace, NULL, NULL);
	g_autoptr(Replay) replay = replay_create(trace, selection);
	g_autoptr(Replay) quiet = replay_create(trace, selection);
	g_autoptr(GPtrArray) marks = selection_events(selection, CHANGE_MARK);
	struct aggregator *aggregators[MEASURE_COUNT];
	struct sums sums[MEASURE_COUNT] = {0};

	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		aggregators[measure] =
			aggregator_create(replay, METRIC_RESIDENT, fields | blame_measure(measure),
					  add, &sums[measure]);
	ledger_track_sharing(replay_ledger(quiet));
	assert_int_equal(marks->len, checks->len);
	for (guint i = 0; i < marks->len; i++) {
		assert_true(
			replay_run_to(replay, ((struct trace_event *)marks->pdata[i])->at, NULL));
		for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
			aggregator_update(aggregators[measure]);
			compare(&sums[measure], &g_array_index(checks, struct check, i), measure,
				replay_totals(replay));
		}
		compare_totals(quiet, replay);
	}
	assert_true(replay_totals(replay)->repeats.with_swap[KIND_ANON] > 0);
}

TEST(every_measure_equals_the_model_at_every_update)
{
	for (uint32_t seed = 1; seed <= 6; seed++)
		check_model(seed, seed % 2 ? 0 : BLAME_HOLDER | BLAME_FLAGS | BLAME_REGION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_measure_equals_the_model_at_every_update),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
