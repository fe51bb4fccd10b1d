/* The aggregator, and the replay that it shares with other observers. */
#include "containers/interner.h"
#include "query/aggregator.h"
#include "trace_builder.h"
#include "unit.h"

#define ALL_FIELDS                                                                                 \
	(BLAME_MAPPER | BLAME_REGION | BLAME_THREAD | BLAME_EPOCH | BLAME_FLAGS | BLAME_HOLDER)
#define PAGES 400
#define MOST_PROCESSES 4

struct sum_key {
	const struct trace_process *process;
	struct blame blame;
};

static void add(void *sums, const struct space *space, const struct blame *blame, int64_t bytes)
{
	*(int64_t *)interner_get(sums, &(struct sum_key){space->identity->process, *blame}, NULL) +=
		bytes;
}

static int sign;
static int64_t counted;

static void add_signed(void *sums, const struct space *space, const struct blame *blame,
		       int64_t bytes)
{
	assert_true(bytes > 0);
	counted += bytes;
	add(sums, space, blame, sign * bytes);
}

static void change_memory(struct builder *builder, GRand *dice)
{
	static const enum change_type types[] = {
		CHANGE_FILL, CHANGE_FILL, CHANGE_FILL,	CHANGE_FILL,  CHANGE_DROP,
		CHANGE_FLAG, CHANGE_MAP,  CHANGE_UNMAP, CHANGE_ALTER, CHANGE_MOVE};
	uint64_t first = g_rand_int_range(dice, 0, PAGES);
	struct change change = {
		.type = types[g_rand_int_range(dice, 0, G_N_ELEMENTS(types))],
		PAGE_RANGE(first, g_rand_int_range(dice, 1, 9)),
		.stack = g_rand_int_range(dice, STACK_BEFORE_TRACING, STACK_FIRST_FREE),
		.tid = g_rand_int_range(dice, 1, 3),
	};

	if (change.type == CHANGE_MOVE)
		change.move.to = (first + PAGES / 2) % PAGES * PAGE_BYTES;
	else if (change.type == CHANGE_MAP || change.type == CHANGE_ALTER)
		change.region.flags = g_rand_boolean(dice) ? REGION_HEAP : REGION_READ;
	else if (change.type == CHANGE_FLAG)
		change.flags = PAGES_LAZY_FREE;
	builder_add(builder, change);
}

static void change_heap(struct builder *builder, GRand *dice)
{
	static const enum change_type types[] = {CHANGE_BLOCK, CHANGE_BLOCK, CHANGE_BLOCK,
						 CHANGE_BLOCK_FREE, CHANGE_BLOCK_BEGIN};

	if (!g_rand_int_range(dice, 0, 20))
		BUILD(builder, CHANGE_SAMPLING,
		      .sampler = {g_rand_int_range(dice, 0, 4) ? SAMPLING_ON : SAMPLING_LOST,
				  1024});
	if (!g_rand_int_range(dice, 0, 8)) {
		uint64_t first = g_rand_int_range(dice, 0, PAGES);

		BUILD(builder, CHANGE_ARENA, PAGE_RANGE(first, g_rand_int_range(dice, 0, 40)),
		      .flags = g_rand_int_range(dice, 0, 4) ? HOOK_ON : HOOK_REMOVED);
	}
	BUILD(builder, types[g_rand_int_range(dice, 0, G_N_ELEMENTS(types))],
	      .stack = g_rand_int_range(dice, STACK_BEFORE_TRACING, STACK_FIRST_FREE),
	      .tid = g_rand_int_range(dice, 1, 3),
	      .block = {g_rand_int_range(dice, 0, PAGES * 4) * PAGE_BYTES / 4,
			1U << g_rand_int_range(dice, 4, 18), 8});
}

/* Amounts without an address come and go, so that owners are a guess for a part of the time. */
static struct trace *random_trace(struct builder *builder, GRand *dice)
{
	int64_t unplaced[MOST_PROCESSES + 1] = {0};
	uint32_t processes = 1;

	for (unsigned step = 1; step <= 4000; step++) {
		int64_t *sum = &unplaced[builder->process];
		int64_t pages = *sum ? -*sum : g_rand_int_range(dice, -4, 5);

		change_memory(builder, dice);
		if (!g_rand_int_range(dice, 0, 4))
			change_heap(builder, dice);
		if (step % 1000 == 0 && processes < MOST_PROCESSES) {
			processes++;
			build_fork(builder, processes, 100 + processes, "child");
		} else if (!g_rand_int_range(dice, 0, 30)) {
			BUILD(builder, CHANGE_UNPLACED, .stack = STACK_KERNEL,
			      .amount.pages = pages);
			*sum += pages;
		} else if (!g_rand_int_range(dice, 0, 20)) {
			build_switch(builder, g_rand_int_range(dice, 1, (int)processes + 1));
		}
	}
	build_exit(builder);
	return builder_open(builder);
}

static void count_all(struct replay *replay, struct aggregator *counter, int with_sign)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(replay));

	sign = with_sign;
	counted = 0;
	for (guint i = 0; i < spaces->len; i++)
		aggregator_count_space(counter, spaces->pdata[i]);
}

static void assert_equals_a_new_count(struct replay *replay, enum metric metric,
				      struct aggregator *counter, struct interner *sums)
{
	count_all(replay, counter, -1);
	for (uint32_t id = 0; id < interner_count(sums); id++)
		assert_int_equal(*(int64_t *)interner_value(sums, id), 0);
	count_all(replay, counter, +1);
	if (metric == METRIC_RESIDENT)
		assert_int_equal(counted, MAX(totals_rss(replay_totals(replay)), 0));
}

static bool is_at_end(const struct replay *replay)
{
	return replay_instant(replay).position ==
	       trace_summary(replay_trace(replay))->last.position;
}

static bool step(struct replay *replay)
{
	struct instant next = {replay_instant(replay).position + 1, UINT64_MAX};

	return !is_at_end(replay) && replay_run_to(replay, next, NULL);
}

static void follow_random_trace(uint32_t seed, enum metric metric)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autoptr(Trace) trace = random_trace(builder, dice);
	g_autoptr(Selection) selection = selection_create(trace, NULL, NULL);
	g_autoptr(Replay) replay = replay_create(trace, selection);
	g_autoptr(Interner) sums = interner_create(sizeof(struct sum_key), sizeof(int64_t));
	struct aggregator *aggregator = aggregator_create(replay, metric, ALL_FIELDS, add, sums);
	struct aggregator *counter =
		aggregator_create(replay, metric, ALL_FIELDS, add_signed, sums);

	while (step(replay)) {
		if (g_rand_int_range(dice, 0, 15) && !is_at_end(replay))
			continue;
		ledger_next_epoch(replay_ledger(replay));
		aggregator_update(aggregator);
		assert_equals_a_new_count(replay, metric, counter, sums);
	}
	assert_true(interner_count(sums) > 50);
}

TEST(the_differences_add_up_to_a_new_count_at_every_update)
{
	for (uint32_t seed = 1; seed <= 4; seed++) {
		follow_random_trace(seed, METRIC_RESIDENT);
		follow_random_trace(seed, METRIC_VIRTUAL);
		follow_random_trace(seed, METRIC_LIVE);
	}
}

TEST(a_deficit_comes_off_pages_of_its_kind_that_arrive_later)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autoptr(Interner) sums = interner_create(sizeof(struct sum_key), sizeof(int64_t));
	g_autoptr(Trace) trace = NULL;
	g_autoptr(Selection) selection = NULL;
	g_autoptr(Replay) replay = NULL;
	struct aggregator *aggregator, *counter;

	BUILD(builder, CHANGE_UNPLACED, .stack = STACK_KERNEL, .amount.pages = -2);
	build_fill(builder, "main", 100, 5);
	trace = builder_open(builder);
	selection = selection_create(trace, NULL, NULL);
	replay = replay_create(trace, selection);
	aggregator = aggregator_create(replay, METRIC_RESIDENT, ALL_FIELDS, add, sums);
	counter = aggregator_create(replay, METRIC_RESIDENT, ALL_FIELDS, add_signed, sums);
	while (step(replay)) {
		aggregator_update(aggregator);
		assert_equals_a_new_count(replay, METRIC_RESIDENT, counter, sums);
	}
	assert_int_equal(aggregator_guessed_bytes(aggregator), 2 * PAGE_BYTES);
}

struct note {
	struct replay *replay;
	GString *log;
	char name;
};

static void take_note(void *context)
{
	const struct note *note = context;

	g_string_append_printf(note->log, "%c%d ", note->name,
			       (int)(totals_rss(replay_totals(note->replay)) / PAGE_BYTES));
}

TEST(scheduled_calls_come_in_the_order_of_their_instants)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autoptr(GString) log = g_string_new(NULL);
	g_autoptr(Trace) trace = NULL;
	g_autoptr(Selection) selection = NULL;
	g_autoptr(Replay) replay = NULL;
	struct instant last;
	struct note notes[4];

	for (unsigned page = 0; page < 3; page++) {
		builder->time = 5000000000;
		BUILD(builder, CHANGE_FILL, PAGE_RANGE(page, 1));
	}
	trace = builder_open(builder);
	selection = selection_create(trace, NULL, NULL);
	replay = replay_create(trace, selection);
	last = trace_summary(trace)->last;
	for (unsigned i = 0; i < G_N_ELEMENTS(notes); i++)
		notes[i] = (struct note){replay, log, (char)('a' + i)};
	replay_schedule(replay, instant_at_time(last.time), take_note, &notes[0]);
	replay_schedule(replay, (struct instant){last.position - 1, last.time}, take_note,
			&notes[1]);
	replay_schedule(replay, (struct instant){last.position - 1, last.time}, take_note,
			&notes[2]);
	replay_schedule(replay, instant_at_time(last.time - 1), take_note, &notes[3]);
	assert_true(replay_run(replay, NULL));
	assert_string_equal(log->str, "d0 b2 c2 a3 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_differences_add_up_to_a_new_count_at_every_update),
		cmocka_unit_test(a_deficit_comes_off_pages_of_its_kind_that_arrive_later),
		cmocka_unit_test(scheduled_calls_come_in_the_order_of_their_instants),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
