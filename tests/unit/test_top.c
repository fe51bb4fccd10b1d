/* What `top` shows of a followed trace. tests/live/host/test_top.c runs it on a terminal. */
#include <fcntl.h>
#include <unistd.h>

#include "report/top/view.h"
#include "report_fixture.h"
#include "text/units.h"

enum { TAB = '\t', ENTER = '\n', ESCAPE = 27 };

struct fixture {
	struct builder *builder;
	int fd;
	struct trace *trace;
	struct selection *selection;
	struct top_model *model;
	struct top_view *view;
	GString *screen;
};

/* After 10 s: `load` has held 1,000 panels since before, `leak` has taken 50 and `cache` 10. */
static int set_up(void **state)
{
	struct fixture *it = *state = g_new0(struct fixture, 1);
	struct builder *builder = it->builder = builder_create(TARGET_COMMAND);

	it->fd = open(builder->path, O_RDONLY);
	it->trace = trace_follow(it->fd, "followed");
	it->selection = selection_create(it->trace, NULL, NULL);
	it->model = top_model_create(it->trace, it->selection);
	it->view = top_view_create(it->trace);
	it->screen = g_string_new(NULL);
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(1000, 1000), .flags = PAGES_BASELINE,
	      .stack = build_stack(builder, "main;load"));
	build_fill(builder, "main;cache", 100, 10);
	builder->time = 8 * NS_PER_SECOND;
	build_fill(builder, "main;read;leak;libc.so.6!memset", 200, 30);
	build_fill(builder, "main;write;leak;libc.so.6!memset", 300, 20);
	builder->time = 10 * NS_PER_SECOND;
	BUILD(builder, CHANGE_TICK);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *it = *state;

	g_string_free(it->screen, TRUE);
	top_view_destroy(it->view);
	top_model_destroy(it->model);
	selection_destroy(it->selection);
	trace_close(it->trace);
	close(it->fd);
	builder_destroy(it->builder);
	g_free(it);
	return 0;
}

static const char *screen_of(struct fixture *it, unsigned width, unsigned height)
{
	g_autoptr(GArray) lines = top_view_render(it->view, "one\n\033]0;two\n", width, height);

	assert_int_equal(lines->len, height);
	g_string_truncate(it->screen, 0);
	for (guint i = 0; i < lines->len; i++) {
		const char *text = g_array_index(lines, struct top_line, i).text;

		assert_in_range(strlen(text), 0, width);
		g_string_append_printf(it->screen, "%s\n", text);
	}
	return it->screen->str;
}

static const char *refreshed(struct fixture *it)
{
	assert_true(trace_writer_flush(it->builder->writer, NULL));
	assert_true(trace_read_more(it->trace, NULL) && top_model_catch_up(it->model, NULL));
	top_view_update(it->view, top_snapshot_create(it->model));
	top_model_forget(it->model, it->view->snapshot);
	return screen_of(it, 80, 24);
}

static const char *after(struct fixture *it, int key)
{
	top_view_press(it->view, key);
	return screen_of(it, 80, 24);
}

static void each_column_can_lead(void **state)
{
	assert_has(refreshed(*state),
		   ">        0 B    +200 KiB     200 KiB      100  leak (app.c:7)");
	assert_has(after(*state, 's'), "         0 B     +40 KiB      40 KiB      100  cache");
	assert_has(after(*state, 'm'), ">        0 B         0 B     3.9 MiB      100  load");
}

/* Each has a name of its own, and so is a service too. The screen is paused all the while. */
static void what_has_exited_is_forgotten_unless_it_is_shown(void **state)
{
	struct fixture *it = *state;

	build_fork(it->builder, 2, 200, "shown");
	build_fill(it->builder, "main;work", 5000, 7);
	refreshed(it);
	for (uint32_t id = 3; id < 1000; id++) {
		g_autofree char *name = g_strdup_printf("job%u", id);

		build_exit(it->builder);
		build_process(it->builder, id, 1000 + id, name);
		assert_true(trace_writer_flush(it->builder->writer, NULL));
		assert_true(trace_read_more(it->trace, NULL) &&
			    top_model_catch_up(it->model, NULL));
		top_model_forget(it->model, it->view->snapshot);
		assert_in_range(trace_processes(it->trace)->len, 3, 20);
	}
	assert_has(screen_of(it, 80, 24), "200  shown");
	assert_has(refreshed(it), "1999  job999");
}

/* In each second `drip` takes 16 pages, and a job starts that takes 2,000 at once. */
static void what_keeps_growing_leads_and_a_start_up_does_not(void **state)
{
	struct fixture *it = *state;
	const char *screen;

	build_process(it->builder, 99, 99, "rssblame");
	for (unsigned second = 10; second < 40; second++) {
		it->builder->time = second * NS_PER_SECOND + NS_PER_SECOND / 2;
		build_switch(it->builder, 1);
		build_fill(it->builder, "main;drip", 10000 + 16 * second, 16);
		if (second > 10) {
			build_switch(it->builder, second - 1);
			build_exit(it->builder);
		}
		build_switch(it->builder, 99);
		build_fill(it->builder, "main;record", 1000 * second, 1000);
		build_process(it->builder, second, 1000 + second, "job");
		build_fill(it->builder, "main;start_up", 100, 2000);
	}
	screen = refreshed(it);
	assert_has(screen, "\nRising: app [100] gains 2");
	assert_has(screen, " MiB/h, in drip (app.c:7).\n\n");
	assert_has(screen, " app [100], in drip\n  +7.8 MiB  ");
	assert_has(screen, "PROCESS\n     +64 KiB    +2.1 MiB     6.0 MiB      100  app");
	assert_has(screen, "CALL SITE\n>    +64 KiB    +1.9 MiB     1.9 MiB      100  drip");
	assert_has(screen, "         0 B    +7.8 MiB     7.8 MiB     1039  start_up");
	for (unsigned size = 0; size < 40; size++)
		screen_of(it, 2 * size, size);
}

static void a_call_site_opens_into_its_stacks(void **state)
{
	refreshed(*state);
	assert_has(after(*state, ENTER), "  #1   leak (app.c:7)\n  #2   read (app.c:7)\n");
	assert_has(after(*state, TAB), "STACK 2 of 2");
	assert_has(refreshed(*state), "  #2   write (app.c:7)\n");
	assert_lacks(after(*state, 'j'), "#0");
	assert_has(after(*state, ESCAPE), "CALL SITE");
}

static void the_cursor_follows_its_row(void **state)
{
	struct fixture *it = *state;

	refreshed(it);
	top_view_press(it->view, 'j');
	build_fill(it->builder, "main;burst", 5000, 500);
	refreshed(it);
	assert_string_equal(top_view_row(it->view, TOP_SITES)->site->name, "cache");
}

static void a_child_inherits_no_growth_and_is_forgotten(void **state)
{
	struct fixture *it = *state;

	build_fork(it->builder, 2, 200, "child");
	assert_has(refreshed(it), "         0 B         0 B     2.1 MiB      200  child");
	top_view_press(it->view, TAB);
	top_view_press(it->view, 'j');
	assert_lacks(after(it, ENTER), "100  leak");
	top_view_press(it->view, ENTER);
	build_exit(it->builder);
	assert_has(refreshed(it), "holds no memory any more");
	top_view_press(it->view, ESCAPE);
	assert_has(after(it, ESCAPE), "100  leak");
}

static void write_to(struct builder *builder, uint64_t first, uint64_t count)
{
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(first, count), .flags = PAGES_COPIED,
	      .stack = build_stack(builder, "main;count"));
}

/* `big` takes 16 MiB. Then one fork only shares it, and another writes to it. */
static void sharing_that_begins_late_is_no_growth_but_a_copy_is(void **state)
{
	struct fixture *it = *state;
	const char *screen;

	build_fill(it->builder, "main;big", 10000, 4096);
	assert_has(refreshed(it), "\nRSS 20.1 MiB  anon");
	assert_has(it->screen->str, " +16.2 MiB    20.1 MiB      100  app");
	build_fork(it->builder, 2, 200, "app");
	build_fork(it->builder, 3, 300, "app");
	assert_has(refreshed(it), "\nReal memory 20.1 MiB  anon");
	assert_has(it->screen->str, " +16.2 MiB     6.7 MiB      100  app");
	assert_has(it->screen->str, "       0 B     6.7 MiB      300  app");
	for (unsigned second = 0; second < 30; second++) {
		it->builder->time = (11 + second) * NS_PER_SECOND;
		write_to(it->builder, 10000 + 128 * second, 128);
	}
	screen = refreshed(it);
	assert_has(screen, "\nReal memory 35.1 MiB  anon");
	assert_has(screen,
		   "Rising: app [300] gains 1.8 GiB/h, by copy-on-write in count (app.c:7).");
	assert_has(screen, "PROCESS\n    +512 KiB   +15.0 MiB    16.7 MiB      300  app");
	assert_has(screen, ">   +512 KiB   +15.0 MiB    15.0 MiB      300  [copy-on-write] first");
	build_exit(it->builder);
	build_switch(it->builder, 2);
	build_exit(it->builder);
	assert_has(refreshed(it), "\nReal memory 20.1 MiB  anon");
	assert_has(it->screen->str, " +16.2 MiB    20.1 MiB      100  app");
}

static void what_a_parent_copies_is_growth_until_its_fork_ends(void **state)
{
	struct fixture *it = *state;

	build_fill(it->builder, "main;big", 10000, 4096);
	for (uint32_t id = 2; id < 5; id++) {
		build_fork(it->builder, id, 100 * id, "app");
		build_switch(it->builder, 1);
		write_to(it->builder, 10000, 2048);
		assert_has(refreshed(it), "\nCopy-on-write: 8.0 MiB ");
		assert_has(it->screen->str, " +24.2 MiB    14.1 MiB      100  app");
		build_switch(it->builder, id);
		build_exit(it->builder);
		build_switch(it->builder, 1);
		assert_lacks(refreshed(it), "Copy-on-write");
		assert_has(it->screen->str, " +16.2 MiB    20.1 MiB      100  app");
	}
}

static void a_worker_that_maps_the_same_buffers_does_not_grow(void **state)
{
	struct fixture *it = *state;
	uint32_t file =
		trace_write_file(it->builder->writer, &(struct trace_file){"/SYSV", 0, 1, 7});
	uint32_t scan = build_stack(it->builder, "main;scan");

	BUILD(it->builder, CHANGE_MAP, PAGE_RANGE(10000, 4096),
	      .region = {.flags = REGION_SHARED | REGION_SHMEM, .file = file});
	build_fork(it->builder, 2, 200, "app");
	build_switch(it->builder, 1);
	BUILD(it->builder, CHANGE_FILL, KIND_SHMEM, PAGE_RANGE(10000, 4096), .stack = scan);
	build_switch(it->builder, 2);
	for (unsigned second = 0; second < 32; second++) {
		it->builder->time = (11 + second) * NS_PER_SECOND;
		BUILD(it->builder, CHANGE_FILL, KIND_SHMEM, PAGE_RANGE(10000 + 128 * second, 128),
		      .stack = scan);
	}
	assert_lacks(refreshed(it), "Rising");
	assert_has(it->screen->str, "         0 B         0 B    10.1 MiB      200  app");
	build_drop(it->builder, "main", 10000, 4096);
	assert_has(refreshed(it), "         0 B         0 B     2.1 MiB      200  app");
}

static void a_leak_keeps_its_row_in_swap(void **state)
{
	struct fixture *it = *state;

	refreshed(it);
	BUILD(it->builder, CHANGE_DROP, PAGE_RANGE(200, 30), .flags = PAGES_SWAPPED);
	BUILD(it->builder, CHANGE_SWAP, .amount.pages = 30);
	assert_has(refreshed(it), "\nFootprint 4.1 MiB  anon");
	assert_has(it->screen->str, "4.0 MiB in RAM and 120 KiB in swap");
	assert_has(it->screen->str, "FOOTPRINT      PID  CALL SITE\n>        0 B    +200 KiB     "
				    "200 KiB      100  leak");
}

static void a_baseline_that_is_placed_late_is_no_loss(void **state)
{
	struct fixture *it = *state;

	BUILD(it->builder, CHANGE_UNPLACED, .stack = STACK_BEFORE_TRACING, .flags = PAGES_BASELINE,
	      .amount.pages = 9);
	BUILD(it->builder, CHANGE_UNPLACED, .stack = STACK_BEFORE_TRACING, .flags = PAGES_SETTLED,
	      .amount.pages = -9);
	BUILD(it->builder, CHANGE_FILL, PAGE_RANGE(5000, 9), .stack = STACK_BEFORE_TRACING,
	      .flags = PAGES_BASELINE | PAGES_SETTLED);
	assert_has(refreshed(it), "  0 B         0 B      36 KiB      100  [before tracing]");
}

static void a_name_that_comes_late_moves_the_call_site(void **state)
{
	struct fixture *it = *state;
	struct trace_writer *writer = it->builder->writer;
	uint32_t module =
		trace_write_module(writer, &(struct trace_module){"/bin/plugin", .build_id = ""});
	struct trace_stack node = {.parent = build_stack(it->builder, "main"),
				   .location = trace_write_location(writer, module, 1)};

	BUILD(it->builder, CHANGE_FILL, PAGE_RANGE(5000, 500),
	      .stack = trace_write_stack(writer, &node));
	assert_has(refreshed(it), "100  plugin+0x1");
	trace_write_lines(writer, node.location, &(struct trace_line){"late", "plugin.c", 3}, 1);
	assert_has(refreshed(it), "100  late (plugin.c:3)");
}

static void every_panel_fits_any_screen(void **state)
{
	static const int panels[] = {ESCAPE, ENTER, 'o'};
	struct fixture *it = *state;

	BUILD(it->builder, CHANGE_LOSS, .loss = {3, 4, 100});
	assert_has(refreshed(it), "Lost 3 events and 4 stacks");
	for (size_t panel = 0; panel < G_N_ELEMENTS(panels); panel++) {
		top_view_press(it->view, panels[panel]);
		for (unsigned size = 0; size < 12; size++)
			screen_of(it, size, size);
	}
	assert_has(screen_of(it, 80, 24), "\none\n ]0;two\n");
}

#define TOP_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TOP_TEST(each_column_can_lead),
		TOP_TEST(what_has_exited_is_forgotten_unless_it_is_shown),
		TOP_TEST(what_keeps_growing_leads_and_a_start_up_does_not),
		TOP_TEST(a_call_site_opens_into_its_stacks),
		TOP_TEST(a_name_that_comes_late_moves_the_call_site),
		TOP_TEST(the_cursor_follows_its_row),
		TOP_TEST(a_child_inherits_no_growth_and_is_forgotten),
		TOP_TEST(sharing_that_begins_late_is_no_growth_but_a_copy_is),
		TOP_TEST(what_a_parent_copies_is_growth_until_its_fork_ends),
		TOP_TEST(a_worker_that_maps_the_same_buffers_does_not_grow),
		TOP_TEST(a_leak_keeps_its_row_in_swap),
		TOP_TEST(a_baseline_that_is_placed_late_is_no_loss),
		TOP_TEST(every_panel_fits_any_screen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
