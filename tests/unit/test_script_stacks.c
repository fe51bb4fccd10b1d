/* From the tracer's pieces to a stack in the trace. Real interpreters are in the live tests. */
#include "symbols/scripts/interleave.h"
#include "trace_builder.h"
#include "unit.h"

#define LOOP 0x5000
#define FRAME_BYTES 0x100
#define STACK_BOTTOM 0x7ffc00000000
/* An address within that native frame, counted from the leaf. */
#define ENTRY_IN(frame)                                                                            \
	{                                                                                          \
		CODE_ENTRY, STACK_BOTTOM + (frame)*FRAME_BYTES + 8                                 \
	}

enum { MAIN = 100, WORK, STACK = 200 };

typedef struct fixture {
	struct builder *builder;
	struct symbols_sink sink;
	struct script_cache cache;
	struct script_stacks *stacks;
	struct interleaver *interleaver;
	unsigned rounds;
} Fixture;

static const struct interpreter python = {
	.language = LANGUAGE_PYTHON, .version = 9, .loop = LOOP, .loop_size = 1};

static void count_round(void *fixture)
{
	((struct fixture *)fixture)->rounds++;
}

static void send_part(struct fixture *fixture, struct script_event head, const void *bytes)
{
	struct script_event *event = g_malloc(sizeof(head) + head.size);

	*event = head;
	memcpy(event + 1, bytes, head.size);
	script_stacks_observe(fixture->stacks, event, &python);
	g_free(event);
}

static void send_function(struct fixture *fixture, uint64_t key, const char *name)
{
	send_part(fixture, (struct script_event){{.cause = SCRIPT_FILE}, .size = 4}, "a.py");
	send_part(fixture,
		  (struct script_event){
			  {.cause = SCRIPT_NAME}, key, .size = strlen(name), .first_line = 1},
		  name);
}

#define send_frames(fixture, part, at, ...)                                                        \
	send_part(fixture,                                                                         \
		  (struct script_event){{.cause = (part)},                                         \
					STACK,                                                     \
					.offset = (at),                                            \
					.size = sizeof((struct script_frame[]){__VA_ARGS__})},     \
		  (struct script_frame[]){__VA_ARGS__})
#define send_stack(fixture, ...) send_frames(fixture, SCRIPT_STACK, 0, __VA_ARGS__)

static struct fixture *fixture_create(void)
{
	struct fixture *fixture = g_new0(struct fixture, 1);

	fixture->builder = builder_create(TARGET_COMMAND);
	fixture->sink = (struct symbols_sink){fixture->builder->writer, count_round, fixture};
	script_cache_init(&fixture->cache, &fixture->sink);
	fixture->stacks = script_stacks_create(&fixture->cache);
	fixture->interleaver = interleaver_create(&fixture->cache);
	send_function(fixture, MAIN, "main");
	send_function(fixture, WORK, "work");
	return fixture;
}

static void fixture_destroy(struct fixture *fixture)
{
	interleaver_destroy(fixture->interleaver);
	script_stacks_destroy(fixture->stacks);
	script_cache_clear(&fixture->cache);
	builder_destroy(fixture->builder);
	g_free(fixture);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixture, fixture_destroy)

/* A letter for each frame, leaf first. L is the interpreter's loop. Equal letters are one place. */
static uint32_t keep(struct fixture *fixture, const char *letters)
{
	static struct unwound unwound;
	struct trace_writer *writer = fixture->sink.writer;
	uint32_t locations[128] = {0};

	unwound.count = 0;
	for (size_t i = 0; letters[i]; i++) {
		uint32_t *location = &locations[(uint8_t)letters[i]];

		if (!*location) {
			*location = trace_write_location(writer, 0, 0);
			trace_write_lines(writer, *location,
					  &(struct trace_line){(char[]){letters[i], 0}, "", 0}, 1);
		}
		unwound.locations[i] = *location;
		unwound.addresses[i] = letters[i] == 'L' ? LOOP : 0;
		unwound.stack_pointers[i] = STACK_BOTTOM + unwound.count++ * FRAME_BYTES;
	}
	return interleaver_keep(fixture->interleaver, &python, STACK_NONE, &unwound);
}

/* `expected` is leaf first too. It ends the trace. */
static void assert_joined(struct fixture *fixture, uint32_t native, const char *expected)
{
	uint32_t id = interleaver_join(fixture->interleaver, native,
				       script_stacks_current(fixture->stacks, &(struct event){0}));
	struct trace *trace = builder_open(fixture->builder);
	g_autoptr(GString) names = g_string_new(NULL);

	for (struct trace_stack node; id; id = node.parent) {
		node = trace_stack(trace, id);
		g_string_append_printf(
			names, " %s",
			node.label ? trace_string(trace, node.label)
				   : trace_location(trace, node.location).lines->function);
	}
	trace_close(trace);
	assert_string_equal(names->str + 1, expected);
}

TEST(frames_go_inside_the_native_frame_that_holds_their_entry)
{
	g_autoptr(Fixture) fixture = fixture_create();

	send_stack(fixture, {WORK, 0}, ENTRY_IN(1), {MAIN, 0}, ENTRY_IN(5));
	assert_joined(fixture, keep(fixture, "abcLdLe"), "a work b c L d main L e");
}

TEST(without_addresses_a_moved_part_of_the_loop_counts_too)
{
	g_autoptr(Fixture) fixture = fixture_create();

	send_stack(fixture, {WORK, 0}, {CODE_ENTRY, 0}, {MAIN, 0}, {CODE_ENTRY, 0});
	assert_joined(fixture, keep(fixture, "aMcLcd"), "a work M c main L c d");
}

TEST(frames_outlive_a_native_stack_that_is_cut)
{
	g_autoptr(Fixture) fixture = fixture_create();

	send_stack(fixture, {WORK, 0}, ENTRY_IN(1), {MAIN, 0}, ENTRY_IN(50));
	assert_joined(fixture, keep(fixture, "aLb"), "a work L b main");
}

TEST(a_loop_whose_frames_are_missing_says_so)
{
	g_autoptr(Fixture) fixture = fixture_create();

	send_stack(fixture, {MAIN, 0}, ENTRY_IN(3));
	assert_joined(fixture, keep(fixture, "aLbLc"), "a [unread Python frames] L b main L c");
}

TEST(so_does_a_thread_that_was_never_read)
{
	g_autoptr(Fixture) fixture = fixture_create();

	assert_joined(fixture, keep(fixture, "Lb"), "[unread Python frames] L b");
}

TEST(a_stack_that_found_no_room_starts_again)
{
	g_autoptr(Fixture) fixture = fixture_create();

	send_frames(fixture, SCRIPT_FRAMES, 0, {MAIN, 0}, {MAIN, 0});
	send_frames(fixture, SCRIPT_FRAMES, 0, {WORK, 0});
	send_frames(fixture, SCRIPT_STACK, sizeof(struct script_frame), {998, 0}, {999, 0},
		    {MAIN, -2}, {MAIN, 0}, ENTRY_IN(0));
	assert_joined(fixture, keep(fixture, "Lb"), "work [unread Python frames] main L b");
}

static void fill_round(struct fixture *fixture)
{
	for (unsigned rounds = fixture->rounds, key = 1000; fixture->rounds == rounds; key++) {
		script_cache_add(&fixture->cache, KIND_FUNCTION, key, 65536);
		script_cache_trim(&fixture->cache);
	}
}

TEST(what_is_under_way_lasts_one_more_round)
{
	g_autoptr(Fixture) fixture = fixture_create();
	uint32_t old = keep(fixture, "Lb"), recent;

	fill_round(fixture);
	send_stack(fixture, {WORK, 0}, ENTRY_IN(0));
	recent = keep(fixture, "La");
	fill_round(fixture);
	assert_int_equal(interleaver_join(fixture->interleaver, old, STACK), STACK_LOST);
	assert_joined(fixture, recent, "work L a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_go_inside_the_native_frame_that_holds_their_entry),
		cmocka_unit_test(without_addresses_a_moved_part_of_the_loop_counts_too),
		cmocka_unit_test(frames_outlive_a_native_stack_that_is_cut),
		cmocka_unit_test(a_loop_whose_frames_are_missing_says_so),
		cmocka_unit_test(so_does_a_thread_that_was_never_read),
		cmocka_unit_test(a_stack_that_found_no_room_starts_again),
		cmocka_unit_test(what_is_under_way_lasts_one_more_round),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
