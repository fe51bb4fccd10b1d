/* Real recordings, cut into segments, must give the answers that they give in one piece. */
#include <glib/gstdio.h>

#include "folder_fixture.h"
#include "scratch.h"
#include "text/units.h"

#define PARTS 4

static const char *const questions[] = {
	"--metric real --by holder",	"--metric footprint --by thread",
	"--metric resident --by map",	"--metric proportional --by process",
	"--metric virtual --by region",
};

struct cuts {
	struct kept *kept; /* or NULL */
	struct builder *builder;
	uint64_t times[PARTS];
	unsigned count;
};

static void cut(void *context)
{
	struct cuts *cuts = context;

	if (cuts->kept) {
		kept_rotate(cuts->kept);
	} else {
		cuts->builder->time += HOUR + 1;
		trace_write_change(cuts->builder->writer,
				   &(struct change){CHANGE_TICK, .time = cuts->builder->time - 1});
	}
	cuts->times[++cuts->count] = cuts->builder->time - 1;
}

static int compare_lines(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *answer(const char *path, const char *question, const char *when)
{
	g_autofree char *options = g_strdup_printf("--format folded %s %s", question, when);
	g_auto(Outcome) outcome = run_on_path(command_report, path, options);
	/* A thread goes by its last name, which a part of the trace may lack. */
	g_autoptr(GRegex) name = g_regex_new("[^;]*(?= \\[tid)", 0, 0, NULL);
	g_autofree char *text = g_regex_replace_literal(name, outcome.out, -1, 0, "", 0, NULL);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	if (outcome.status)
		fail_msg("%s %s: %s", path, options, outcome.err);
	qsort((void *)lines, g_strv_length(lines), sizeof(*lines), compare_lines);
	return g_strjoinv("\n", lines);
}

static void assert_same(const char *whole, const char *whole_when, const char *path,
			const char *question, const char *when)
{
	g_autofree char *expected = answer(whole, question, whole_when);
	g_autofree char *got = answer(path, question, when);

	if (strcmp(got, expected) != 0)
		fail_msg("%s %s %s gives%s\n\nin place of%s", path, question, when, got, expected);
}

static void assert_same_at(const char *whole, uint64_t time, const char *path, const char *when)
{
	g_autofree char *at = g_strconcat("--at ", seconds_text(time).text, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
		assert_same(whole, at, path, questions[i], when ?: at);
}

static void cuts_change_no_answer(const char *directory, const char *trace)
{
	g_autoptr(Builder) whole = builder_create_empty(TARGET_ALL);
	g_autoptr(Kept) kept = kept_create(directory, UINT64_C(1) << 30, START_OF_2026, 0);
	struct cuts cuts = {kept, .builder = &kept->builder};
	g_autoptr(GArray) segments = NULL;
	char *paths[PARTS];

	rewrite_trace(trace, whole, PARTS, cut, &(struct cuts){.builder = whole});
	assert_true(trace_writer_finish(whole->writer, NULL));
	rewrite_trace(trace, &kept->builder, PARTS, cut, &cuts);
	assert_true(kept_finish(kept, NULL));
	segments = segments_in(directory);
	assert_int_equal(segments->len, PARTS);
	for (guint i = 0; i < PARTS; i++)
		paths[i] = g_build_filename(directory, listed_at(segments, i)->name, NULL);

	/* The folder has lost nothing, and a segment needs no other. */
	assert_same(whole->path, "", directory, "--metric faulted", "");
	assert_same(whole->path, "", directory, "--metric retained --by holder", "");
	assert_same(whole->path, "--at peak", directory, "--metric real", "--at peak");
	assert_same_at(whole->path, cuts.times[2], paths[2], "--at start");

	/* Without the second, the third's checkpoint is compared with what the first has left. */
	assert_int_equal(g_unlink(paths[1]), 0);
	assert_same_at(whole->path, cuts.times[3], directory, NULL);
	for (guint i = 0; i < PARTS; i++)
		g_free(paths[i]);
}

#define CUT_TEST(name, trace)                                                                      \
	static void name(void **state)                                                             \
	{                                                                                          \
		cuts_change_no_answer(*state, "tests/" trace ".rssb");                             \
	}

CUT_TEST(of_forks, "traces/fork")
CUT_TEST(of_threads, "traces/threads")
CUT_TEST(of_a_sampled_heap, "traces/heap")
CUT_TEST(of_python_arenas, "traces/python")
CUT_TEST(of_lost_events, "traces/loss")
CUT_TEST(of_swap_and_sharing, "traces/real")
CUT_TEST(of_copies_after_an_attach, "trends/traces/c-copying-attached")

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(of_forks),
		SCRATCH_TEST(of_threads),
		SCRATCH_TEST(of_a_sampled_heap),
		SCRATCH_TEST(of_python_arenas),
		SCRATCH_TEST(of_lost_events),
		SCRATCH_TEST(of_swap_and_sharing),
		SCRATCH_TEST(of_copies_after_an_attach),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
