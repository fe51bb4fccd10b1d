/* report --base, on pairs of made-up traces. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report_fixture.h"

#define MIB 256	       /* in pages */
#define HEAP (1 << 20) /* its first page */
#define MALLOC "main;libc.so.6!malloc;libc.so.6!mmap"

/* One side: a program that is one build of one file. */
typedef struct run {
	struct builder *builder;
	const char *program, *build_id, *source;
	uint64_t next_page;
} Run;

static void run_clear(struct run *run)
{
	builder_destroy(run->builder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void map_file(struct run *run, const char *path, uint64_t pages, uint32_t flags)
{
	struct builder *builder = run->builder;
	struct trace_file file = {path, .inode = run->next_page + 1};

	BUILD(builder, CHANGE_MAP, PAGE_RANGE(run->next_page, pages),
	      .region = {.file = trace_write_file(builder->writer, &file), .flags = flags});
}

static struct run run_of(const char *program, const char *build_id, uint32_t pid)
{
	struct run run = {builder_create_empty(TARGET_COMMAND), program, build_id,
			  .source = "app.c"};

	BUILD(run.builder, CHANGE_READY);
	build_process(run.builder, 1, pid, base_name(program));
	map_file(&run, program, 1, REGION_EXEC);
	run.next_page++;
	return run;
}

#define OLD_AND_NEW                                                                                \
	g_auto(Run) old = run_of("/v1/app", "0a", 100);                                            \
	g_auto(Run) new = run_of("/v2/app", "0b", 200)

/* "function:line", "0x1a" for no name, "function@file:line" for Python; "+" joins inlined calls. */
static uint32_t location_of(struct run *run, const char *text)
{
	struct trace_writer *writer = run->builder->writer;
	g_auto(GStrv) calls = g_strsplit(text, "+", -1);
	guint count = g_strv_length(calls);
	struct trace_module module = {strchr(text, '@') ? PYTHON_MODULE : run->program,
				      .build_id = run->build_id};
	struct trace_line lines[4];
	uint32_t id = trace_write_location(
		writer, trace_write_module(writer, &module),
		g_str_has_prefix(text, "0x") ? g_ascii_strtoull(text, NULL, 16) : g_str_hash(text));

	for (guint i = 0; i < count; i++) {
		char *colon = strrchr(calls[i], ':'), *at = strchr(calls[i], '@');

		lines[count - 1 - i] =
			(struct trace_line){calls[i], at ? at + 1 : run->source,
					    colon ? g_ascii_strtoull(colon + 1, NULL, 10) : 1};
		if (colon)
			*colon = '\0';
		if (at)
			*at = '\0';
	}
	if (!g_str_has_prefix(text, "0x"))
		trace_write_lines(writer, id, lines, count);
	return id;
}

static void fill(struct run *run, const char *frames, uint64_t pages)
{
	g_auto(GStrv) texts = g_strsplit(frames, ";", -1);
	struct trace_stack node = {0};

	for (char **text = texts; *text; text++) {
		node.location = location_of(run, *text);
		node.parent = trace_write_stack(run->builder->writer, &node);
	}
	BUILD(run->builder, CHANGE_FILL, PAGE_RANGE(run->next_page, pages), .stack = node.parent);
	run->next_page += pages;
}

static void finish(struct run *run)
{
	build_exit(run->builder);
	assert_true(trace_writer_finish(run->builder->writer, NULL));
}

/* Valid until the next call. */
static const char *against(const struct run *old, const char *options)
{
	static char text[256];

	assert_true(trace_writer_flush(old->builder->writer, NULL));
	g_snprintf(text, sizeof(text), "--base %s %s", old->builder->path, options);
	return text;
}

/* Lines of "STACK BEFORE AFTER", in pages. */
#define assert_pairs(options, lines)                                                               \
	assert_folded(new.builder, against(&old, "--diff " options), lines)
#define assert_says(options, part) assert_report_has(new.builder, against(&old, options), part)
#define assert_exits(options, wanted, message)                                                     \
	do {                                                                                       \
		g_autofree char *all_ =                                                            \
			g_strconcat("--base ", old.builder->path, " ", options, NULL);             \
		g_auto(Outcome) outcome_ = run_on_path(command_report, new.builder->path, all_);   \
		assert_has(outcome_.err, message);                                                 \
		assert_int_equal(outcome_.status, wanted);                                         \
	} while (0)

TEST(every_format_gives_the_new_figure_minus_the_old)
{
	OLD_AND_NEW;

	fill(&old, "main:1;load:10", 4 * MIB);
	fill(&old, "main:2;cache:20", 3 * MIB);
	fill(&old, "main:3;same:30", 9 * MIB);
	fill(&new, "main:5;load:15", 6 * MIB);
	fill(&new, "main:6;leak:25", MIB / 2);
	fill(&new, "main:7;same:35", 9 * MIB);
	assert_says("--format folded",
		    "app;main;cache -3145728\napp;main;load 2097152\napp;main;leak 524288\n");
	assert_pairs("", "app;main;cache 768 0\napp;main;load 1024 1536\napp;main;leak 0 128\n"
			 "app;main;same 2304 2304\n");
	assert_pairs("--ignore 'cache|same' --metric faulted",
		     "app;main;load 1024 1536\napp;main;leak 0 128\n");
	assert_says("", "Resident at peak: -512 KiB (-3.1%), from 16.0 MiB to 15.5 MiB\n");
	assert_says("", "    3.0 MiB         0 B    -3.0 MiB  cache (app.c:20) from main\n"
			"    4.0 MiB     6.0 MiB    +2.0 MiB  load (app.c:15) from main\n"
			"        0 B     512 KiB    +512 KiB  leak (app.c:25) from main\n"
			"    9.0 MiB     9.0 MiB         0 B  what did not change\n");
	assert_says("--format json", "\"total_bytes\": -524288,\n  \"before\": 16777216,");
	assert_says("--format json", "{\"bytes\": -3145728, \"before\": 3145728, \"after\": 0,");
	assert_says("--format svg", "class=\"shrank");
	assert_says("--format svg", "<title>cache (app.c:20): -3.0 MiB");
	assert_exits("--format html", 2, "and no html");
	assert_exits("--format pprof", 2, "and no pprof");
}

TEST(each_trace_finds_its_own_instants)
{
	OLD_AND_NEW;

	fill(&old, "main;load", 5);
	build_mark(old.builder, "warm");
	fill(&old, "main;leak", 7);
	build_drop(old.builder, "tidy", 1, 5);
	new.builder->time += 5000000000;
	fill(&new, "main;load", 5);
	fill(&new, "main;load", 1);
	build_mark(new.builder, "warm");
	build_mark(new.builder, "late");
	fill(&new, "main;leak", 10);
	assert_pairs("", "app;main;leak 7 10\napp;main;load 5 6\n");
	assert_pairs("--at @warm", "app;main;load 5 6\n");
	assert_pairs("--from @warm --metric retained", "app;main;leak 7 10\n");
	assert_says("--from @warm --to exit --format folded",
		    "main;load 20480\napp;main;leak 12288\n");
	assert_exits("--at @late", 1, old.builder->path);
}

TEST(a_line_is_given_only_where_it_brought_the_change)
{
	OLD_AND_NEW;

	fill(&old, "main;grows:10", 50 * MIB);
	fill(&old, "main;grows:11", 2 * MIB);
	fill(&new, "main;grows:20", 50 * MIB);
	fill(&new, "main;grows:21", 12 * MIB);
	fill(&old, "main;both:30", 50 * MIB);
	fill(&new, "main;both:40", 53 * MIB);
	fill(&new, "main;both:41", 3 * MIB);
	fill(&old, "main;loses:50", 50 * MIB);
	fill(&old, "main;loses:51", 4 * MIB);
	fill(&new, "main;loses:60", 50 * MIB);
	fill(&old, "main;one;moved:70", 3 * MIB);
	fill(&new, "main;other;moved:80", MIB);
	assert_says("", "+10.0 MiB  grows (app.c:21) from");
	assert_says("", "+6.0 MiB  both (app.c) from");
	assert_says("", "-4.0 MiB  loses (app.c) from");
	assert_says("", "3.0 MiB     1.0 MiB    -2.0 MiB  moved (app.c) from one\n");
}

TEST(a_function_keeps_one_row_when_its_file_is_renamed)
{
	OLD_AND_NEW;

	old.source = "first.c";
	fill(&old, "main;one;load:10", 3 * MIB);
	fill(&new, "main;other;load:20", 40 * MIB);
	assert_says("", "3.0 MiB    40.0 MiB   +37.0 MiB  load (app.c:20) from other\n");
}

TEST(addresses_match_within_a_build_and_shapes_between_two)
{
	OLD_AND_NEW;
	g_auto(Run) again = run_of("/elsewhere/app", "0a", 300);

	fill(&old, "0x10;0x100", 100);
	fill(&old, "0x14;0x200", 30);
	fill(&new, "0x20;0x180", 100);
	fill(&new, "0x24;0x280", 70);
	fill(&again, "0x10;0x100", 30);
	fill(&again, "0x14;0x200", 110);
	assert_pairs("", "app;app+0x24;app+0x280 130 170\n");
	assert_folded(again.builder, against(&old, "--diff"),
		      "app;app+0x14;app+0x200 30 110\napp;app+0x10;app+0x100 100 30\n");
	fill(&new, "0x28;0x380", 45);
	assert_pairs("", "app;app+0x?;app+0x? 130 215\n");
}

TEST(a_stripped_build_matches_one_with_names)
{
	OLD_AND_NEW;

	fill(&old, "0x10;0x100", 100);
	fill(&old, "0x14;0x200", 30);
	fill(&new, "main;load+inner", 100);
	fill(&new, "main;leak", 70);
	assert_pairs("", "app;main;leak 130 170\n");
}

TEST(inlining_and_numbering_are_no_change)
{
	OLD_AND_NEW;

	fill(&old, "main;parse;copy", 60);
	fill(&old, "main;load;copy", 40);
	fill(&new, "main;copy", 100);
	fill(&old, "main+serve;{lambda#1}", 9);
	fill(&new, "main;serve+{lambda#2}", 9);
	fill(&old, "main;__memset_avx2_unaligned_erms", 8);
	fill(&new, "main;__memset_sse2_unaligned", 8);
	fill(&old, "main;before::main:1;run<before::Job>:1", 7);
	fill(&new, "main;after::main:1;run<after::Job>:1", 7);
	assert_says("", "Nothing changed.");
	/* One function that replaces another is a change, whatever its size. */
	fill(&old, "main;idle;cache;copy", 50);
	fill(&new, "main;idle;leak;copy", 50);
	fill(&new, "main;serve;extra;{lambda#2}", 20);
	assert_says("--format folded", "app;main;idle;cache;copy -204800\n"
				       "app;main;idle;leak;copy 204800\n"
				       "app;main;serve;extra;{lambda#2} 81920\n");
}

TEST(scripts_match_when_they_are_moved_or_renamed)
{
	OLD_AND_NEW;

	fill(&old, "<module>@/v1/old.py:9;load@/v1/lib.py:3", 10);
	fill(&old, "<module>@/v1/old.py:8;keep@/v1/old.py:4", 20);
	fill(&old, "<module>@/v1/old.py:1;<module>@/v1/heavy.py:1", 6);
	fill(&new, "<module>@/v2/new.py:19;load@/v2/lib.py:13", 10);
	fill(&new, "<module>@/v2/new.py:18;keep@/v2/new.py:14", 29);
	fill(&new, "<module>@/v2/new.py:1;<module>@/v2/light.py:1", 2);
	assert_pairs("", "app;<module> (new.py);keep (new.py) 20 29\n"
			 "app;<module> (new.py);<module> (heavy.py) 6 0\n"
			 "app;<module> (new.py);<module> (light.py) 0 2\n"
			 "app;<module> (new.py);load (lib.py) 10 10\n");
}

static void fill_file(struct run *run, const char *path, uint64_t pages)
{
	map_file(run, path, pages, 0);
	fill(run, "main", pages);
}

TEST(programs_threads_and_regions_match_under_other_names_and_numbers)
{
	g_auto(Run) old = run_of("/v1/before", "0a", 100);
	g_auto(Run) new = run_of("/v2/after", "0b", 200);

	fill_file(&old, "/v1/data/index.db", 1);
	fill_file(&new, "/v2/data/index.db", 2);
	fill_file(&old, "/lib/libz.so.1.2", 2);
	fill_file(&new, "/lib/libz.so.1.3.1", 4);
	fill_file(&old, "/tmp/bufQx3abc (deleted)", 3);
	fill_file(&new, "/tmp/bufzzzTTk (deleted)", 6);
	fill_file(&old, "/srv/apples.db", 4);
	fill_file(&new, "/srv/quince.db", 8);
	assert_pairs("--by region", "after;/srv/quince.db 0 8\nafter;/srv/apples.db 4 0\n"
				    "after;/tmp/bufzzzTTk (deleted) 3 6\n"
				    "after;/lib/libz.so.1.3.1 2 4\nafter;/v2/data/index.db 1 2\n");
	assert_pairs("--by process --pid 100,200", "after;[pid 200] 10 20\n");
	assert_pairs("--by thread", "after;after [tid 200] 10 20\n");
	assert_pairs("--by service", "after;after 10 20\n");
	assert_says("", "after is taken for the program that was called before.");
	assert_exits("--pid 100,200,300", 1, "has no process 300");
	assert_exits("--pid 200", 1, old.builder->path);
}

/* Each small block stands for about a page, of a heap of 4,000. */
static void sample_heap(struct run *run)
{
	BUILD(run->builder, CHANGE_SAMPLING, .sampler = {SAMPLING_ON, PAGE_BYTES});
	build_map(run->builder, MALLOC, HEAP, 4000);
	build_fill(run->builder, "main;touch", HEAP, 4000);
}

static void add_blocks(struct run *run, const char *frames, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		BUILD(run->builder, CHANGE_BLOCK, .stack = build_stack(run->builder, frames),
		      .block = {HEAP * PAGE_BYTES + 16 * run->next_page++, 1});
}

TEST(the_noise_of_samples_is_called_so_and_fails_no_budget)
{
	OLD_AND_NEW;

	sample_heap(&old);
	sample_heap(&new);
	add_blocks(&old, "main;steady", 1000);
	add_blocks(&new, "main;steady", 1080);
	add_blocks(&new, "main;leak", 60);
	assert_says("--at exit", "        0 B     240 KiB    +240 KiB     61 KiB  leak (");
	assert_says("--at exit", "  [within the samples' noise]\n");
	assert_says("--at exit --metric live --focus steady", "so the change may be mere noise");
	assert_says("--at exit --metric live --format json", "\"noise\": true");
	finish(&old);
	finish(&new);
	assert_exits("--at exit --focus steady --fail-over 100K", 1, "the heap's samples");
	assert_exits("--at exit --focus steady --fail-over 1M", 0, "within the budget");
	assert_exits("--at exit --focus leak --fail-over 100K --format folded", 3, "is 240 KiB");
	assert_exits("--at exit --fail-over 0", 0, "is 0 B");
}

TEST(both_sides_go_by_touch_if_only_one_has_samples)
{
	OLD_AND_NEW;

	sample_heap(&new);
	add_blocks(&new, "main;leak", 60);
	build_map(old.builder, MALLOC, HEAP, 4000);
	build_fill(old.builder, "main;touch", HEAP, 4000);
	assert_says("--at exit", "Nothing changed.");
	assert_says("--at exit --by holder", "Only this trace has heap samples");
	assert_exits("--metric live", 1, "has no heap samples");
}

TEST(both_sides_count_swap_and_sharing_if_one_needs_it)
{
	OLD_AND_NEW;

	fill(&old, "main;load", 32 * MIB);
	build_fork(old.builder, 2, 101, "app");
	build_exit(old.builder);
	build_switch(old.builder, 1);
	for (uint64_t i = 0; i < 5; i++) {
		fill(&new, "main;load", 8 * MIB);
		BUILD(new.builder, CHANGE_DROP, PAGE_RANGE(1 + 8 * MIB * i, 8 * MIB),
		      .stack = STACK_UNATTRIBUTED, .flags = PAGES_SWAPPED);
		BUILD(new.builder, CHANGE_SWAP, .amount.pages = 8 * MIB);
	}
	assert_says("", "Real memory at peak: +8.0 MiB (+25.0%), from 32.0 MiB to 40.0 MiB");
	assert_pairs("", "app;main;load 16384 2048\n");
	assert_pairs("--metric real", "app;main;load 8192 10240\n");
	finish(&old);
	finish(&new);
	assert_exits("--fail-over 7M --format folded", 3, "the change in real memory is 8.0 MiB");
	assert_exits("--fail-over 8M --format json", 0, "within the budget");
}

TEST(an_attach_and_a_launch_are_compared_at_their_peaks)
{
	g_auto(Run) old = {.builder = builder_create(TARGET_PIDS)};
	g_auto(Run) new = run_of("/v2/app", "0b", 200);

	BUILD(old.builder, CHANGE_FILL, PAGE_RANGE(0, 4 * MIB), .stack = STACK_BEFORE_TRACING,
	      .flags = PAGES_BASELINE);
	BUILD(old.builder, CHANGE_READY);
	fill(&new, "main;load", 5 * MIB);
	assert_says("", "Resident at peak: +1.0 MiB");
	assert_says("", "Only this trace is an attach");
}

TEST(a_budget_for_the_difference_needs_two_whole_traces)
{
	OLD_AND_NEW;
	g_auto(Run) cut = run_of("/v2/app", "0b", 200);
	g_autofree char *over_cut = NULL;

	fill(&old, "main;load", 4 * MIB);
	fill(&new, "main;load", 2 * MIB);
	fill(&new, "main;leak", 5 * MIB);
	fill(&cut, "main;load", 7 * MIB);
	finish(&new);
	assert_true(trace_writer_flush(old.builder->writer, NULL));
	/* The rest of the old run may have been as large. */
	assert_exits("--fail-over 1M", 1, "the trace is incomplete");
	assert_exits("--fail-over 9M", 1, "the trace is incomplete");
	finish(&old);
	assert_exits("--fail-over 3M", 0, "the change in resident is 3.0 MiB, within");
	assert_exits("--fail-over 3071K", 3, "1 KiB over");
	assert_exits("--fail-over 0 --ignore leak", 0, "is -2.0 MiB");
	assert_exits("--fail-over 5M --focus leak", 0, "is 5.0 MiB");
	assert_exits("--fail-over 5M --focus Leak", 1, "leave no stack");
	over_cut = g_strconcat("--fail-over 1M --base ", old.builder->path, NULL);
	assert_report_fails(cut.builder, over_cut, 3, "over the budget");
	over_cut[strlen("--fail-over ")] = '9';
	assert_report_fails(cut.builder, over_cut, 1, "the trace is incomplete");
}

TEST(the_old_trace_is_never_overwritten)
{
	OLD_AND_NEW;
	g_autofree char *path = NULL, *options = NULL, *kept = NULL;
	int fd = g_file_open_tmp(NULL, &path, NULL);

	/* Even one that is too damaged to be told for a trace. */
	assert_int_equal(write(fd, "cut", 3), 3);
	close(fd);
	options = g_strdup_printf("--base %s -o %s", path, path);
	assert_report_fails(new.builder, options, 1, "is an input of this command");
	assert_true(g_file_get_contents(path, &kept, NULL, NULL));
	assert_string_equal(kept, "cut");
	unlink(path);
	assert_exits("--base twice", 2, "--base");
}

TEST(a_comparison_is_as_private_as_either_trace)
{
	OLD_AND_NEW;
	g_autofree char *path = NULL, *options = NULL;
	struct stat status;

	close(g_file_open_tmp(NULL, &path, NULL));
	options = g_strconcat("-o ", path, NULL);
	finish(&old);
	finish(&new);
	assert_int_equal(fchmod(old.builder->fd, 0640) | fchmod(new.builder->fd, 0644), 0);
	assert_exits(options, 0, "");
	assert_int_equal(stat(path, &status), 0);
	unlink(path);
	assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_format_gives_the_new_figure_minus_the_old),
		cmocka_unit_test(each_trace_finds_its_own_instants),
		cmocka_unit_test(a_line_is_given_only_where_it_brought_the_change),
		cmocka_unit_test(a_function_keeps_one_row_when_its_file_is_renamed),
		cmocka_unit_test(addresses_match_within_a_build_and_shapes_between_two),
		cmocka_unit_test(a_stripped_build_matches_one_with_names),
		cmocka_unit_test(inlining_and_numbering_are_no_change),
		cmocka_unit_test(scripts_match_when_they_are_moved_or_renamed),
		cmocka_unit_test(programs_threads_and_regions_match_under_other_names_and_numbers),
		cmocka_unit_test(the_noise_of_samples_is_called_so_and_fails_no_budget),
		cmocka_unit_test(both_sides_go_by_touch_if_only_one_has_samples),
		cmocka_unit_test(both_sides_count_swap_and_sharing_if_one_needs_it),
		cmocka_unit_test(an_attach_and_a_launch_are_compared_at_their_peaks),
		cmocka_unit_test(a_budget_for_the_difference_needs_two_whole_traces),
		cmocka_unit_test(the_old_trace_is_never_overwritten),
		cmocka_unit_test(a_comparison_is_as_private_as_either_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
