/* What the collector decides, from event logs: those written here, and saved ones. */
#include <sys/mman.h>
#include <unistd.h>

#include "../events/playback.h"
#include "report_fixture.h"

#define FIXTURES "tests/events/fixtures"
#define MAX_MARKS 100000

/* Process 100, in space 1, with 256 pages mapped and none resident. */
#define PROCESS                                                                                    \
	"work\n"                                                                                   \
	"process.exec space=1 pid=100 comm=app\n"                                                  \
	"region.exec space=1 start=0x100000 end=0x200000 vm_flags=3\n"                             \
	"scan_end.exec space=1 end=0x100000000000000\n"                                            \
	"thread.start space=1 pid=100 thread=100 comm=app\n"
#define FAULTS(address, pages)                                                                     \
	"fault.run space=1 tid=100 stack=20 counter=1 replaced=4 address=" #address                \
	" pages=" #pages "\n"
/* One page goes, at no known address. Its audit is due by the time that follows. */
#define RECLAIM "count.foreign space=1 counter=1 pages=-1\nclock time=500000000\n"
/* A round of the collector, late enough for its periodic work. */
#define WORK_AT(second) "work\nclock time=" #second "000000000\n"

typedef struct played {
	int fd;
	char *path, *requests;
	struct trace *trace;
	struct recorder_status status;
} Played;

static void played_clear(struct played *played)
{
	trace_close(played->trace);
	close(played->fd);
	g_free(played->path);
	g_free(played->requests);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Played, played_clear)

static GPtrArray *parse(const char *text)
{
	GError *error = NULL;
	GPtrArray *entries = log_parse(text, &error);

	if (!entries)
		fail_msg("%s", error->message);
	return entries;
}

static struct played play_entries(const GPtrArray *entries, const char *comm)
{
	struct playback playback = {entries, comm, g_string_new(NULL), {0}};
	struct played played = {.fd = memfd_create("trace", 0)};

	assert_true(playback_run(&playback, played.fd, NULL));
	played.path = g_strdup_printf("/proc/self/fd/%d", played.fd);
	played.requests = g_string_free(playback.requests, FALSE);
	played.status = playback.status;
	played.trace = trace_open(played.path, NULL);
	assert_true(played.trace && trace_summary(played.trace)->complete);
	return played;
}

static struct played play_text(char *text, const char *comm)
{
	g_autoptr(GPtrArray) entries = parse(text);

	g_free(text);
	return play_entries(entries, comm);
}

#define play_for_comm(comm, ...) play_text(g_strconcat(LOG_HEADER, __VA_ARGS__, NULL), comm)
#define play(...) play_for_comm(NULL, __VA_ARGS__)

static char *folded(const struct played *played, const char *options)
{
	g_autofree char *all = g_strconcat("--format folded ", options, NULL);
	g_auto(Outcome) outcome = run_on_path(command_report, played->path, all);

	assert_int_equal(outcome.status, 0);
	return g_steal_pointer(&outcome.out);
}

static uint64_t total_of(const char *lines)
{
	uint64_t total = 0;

	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
		total += g_ascii_strtoull(memrchr(lines, ' ', end - lines), NULL, 10);
	return total;
}

static const struct change *event_at(const struct played *played, enum change_type type,
				     guint index)
{
	const GPtrArray *events = trace_events(played->trace, type);

	assert_true(index < events->len);
	return &((const struct trace_event *)events->pdata[index])->change;
}

TEST(a_run_counts_as_its_faults_and_a_snapshot_as_nothing)
{
	g_auto(Played) played = play(PROCESS "snapshot space=1 tid=100\n" FAULTS(0x100000, 9));

	assert_int_equal(played.status.events, 4 + 9);
	assert_int_equal(played.status.resident_bytes, 9 * PAGE_BYTES);
	assert_int_equal(trace_events(played.trace, CHANGE_LOSS)->len, 0);
	assert_string_equal(played.requests, "");
}

TEST(each_loss_is_noted_once_with_the_events_since_the_last)
{
	g_auto(Played) played =
		play(PROCESS WORK_AT(1) "losses events=5\n",
		     WORK_AT(2) FAULTS(0x100000, 3) "losses events=5\n",
		     WORK_AT(3) "losses events=7 stacks=1\n", WORK_AT(4) FAULTS(0x110000, 6));
	const uint64_t expected[][3] = {{5, 0, 4}, {2, 1, 3}, {0, 0, 6}};

	assert_int_equal(trace_events(played.trace, CHANGE_LOSS)->len, G_N_ELEMENTS(expected));
	for (guint i = 0; i < G_N_ELEMENTS(expected); i++) {
		const struct change *change = event_at(&played, CHANGE_LOSS, i);

		assert_int_equal(change->loss.events, expected[i][0]);
		assert_int_equal(change->loss.stacks, expected[i][1]);
		assert_int_equal(change->loss.received, expected[i][2]);
	}
	assert_int_equal(played.status.lost_events, 7);
}

TEST(lost_stacks_need_no_recount)
{
	g_auto(Played) played = play(PROCESS WORK_AT(1) "losses stacks=3\n");

	assert_int_equal(trace_summary(played.trace)->lost_stacks, 3);
	assert_string_equal(played.requests, "");
}

TEST(a_loss_brings_a_recount_until_the_ring_has_room_for_it)
{
	g_auto(Played) played = play(PROCESS WORK_AT(1) "losses events=1\n"
							"audit.no_room space=1\n",
				     WORK_AT(2) "audit.done space=1\n" WORK_AT(3));

	assert_string_equal(played.requests, "list\nrecount 1\nlist\nrecount 1\n");
}

TEST(a_cpu_that_goes_offline_brings_a_recount)
{
	g_auto(Played) played =
		play("cpus online=4\n" PROCESS WORK_AT(1) "cpus online=3\n" WORK_AT(2));

	assert_string_equal(played.requests, "list\nrecount 1\n");
}

TEST(a_process_that_the_kernel_no_longer_lists_has_ended)
{
	g_auto(Played) played = play(PROCESS "process.join space=1 pid=101\n",
				     WORK_AT(1) "list_wanted\n"
						"list\nlisted pid=101\nlisted pid=101\nlist_end\n");
	const struct trace_process *lost = trace_processes(played.trace)->pdata[0];

	assert_string_equal(played.requests, "list\n");
	assert_true(lost->pid == 100 && lost->exited && lost->status == EXIT_UNKNOWN);
	assert_int_equal(played.status.processes, 1);
}

TEST(marks_past_the_limit_are_lost_but_roots_are_kept)
{
	g_autoptr(GString) lines = g_string_new(PROCESS);
	g_auto(Played) played = {0};

	for (int i = 0; i < MAX_MARKS + 2; i++)
		g_string_append(lines, "mark space=1 tid=100 name=flood\n");
	g_string_append(lines, "mark flags=1 name=root\n" WORK_AT(1) WORK_AT(2));
	played = play(lines->str);
	assert_int_equal(trace_events(played.trace, CHANGE_MARK)->len, MAX_MARKS + 1);
	assert_string_equal(
		trace_string(played.trace, event_at(&played, CHANGE_MARK, MAX_MARKS)->mark.name),
		"root");
	assert_int_equal(trace_summary(played.trace)->dropped_marks, 2);
	assert_int_equal(trace_summary(played.trace)->lost_events, 2);
	assert_string_equal(played.requests, "");
}

TEST(the_rings_order_wins_over_the_times)
{
	g_auto(Played) played = play(PROCESS WORK_AT(1) "mark time=900000000 name=first\n"
							"mark time=800000000 name=second\n");
	const struct change *second = event_at(&played, CHANGE_MARK, 1);

	assert_string_equal(trace_string(played.trace, second->mark.name), "second");
	assert_int_equal(second->time, event_at(&played, CHANGE_MARK, 0)->time);
}

TEST(the_end_does_not_wait_for_a_ring_that_keeps_filling)
{
	g_autoptr(GString) lines = g_string_new(PROCESS "finish\nclock time=1000\n");
	g_auto(Played) played = {0};

	for (int i = 0; i < 1000; i++)
		g_string_append(lines, "mark time=2000 name=late\n");
	played = play(lines->str);
	assert_in_range(trace_events(played.trace, CHANGE_MARK)->len, 0, 2);
}

TEST(an_audit_goes_on_where_its_last_slice_stopped)
{
	g_auto(Played) played =
		play(PROCESS FAULTS(0x100000, 3) RECLAIM
		     "audit.done space=1 reached=0x100000\n"
		     "scan_end.audit space=1 end=0x100000\n"
		     "audit.done space=1 reached=0x100000000000000\n"
		     "pages.audit space=1 start=0x100000 end=0x200000 resident=5 anon=5\n"
		     "scan_end.audit space=1 start=0x100000 end=0x100000000000000\n" WORK_AT(1)
			     WORK_AT(2));
	g_autofree char *lines = folded(&played, "--at end");

	assert_string_equal(played.requests, "audit 1 from 0\naudit 1 from 0x100000\n");
	assert_has(lines, "stack_20");
	assert_int_equal(total_of(lines), 2 * PAGE_BYTES);
}

TEST(an_audit_without_room_waits_for_its_next_turn)
{
	g_auto(Played) played = play(PROCESS FAULTS(0x100000, 1) RECLAIM "audit.no_room space=1\n"
									 "work\n"
									 "process.exit pid=100\n");

	assert_string_equal(played.requests, "audit 1 from 0\n");
}

TEST(audits_that_mend_nothing_bring_recounts_and_then_end)
{
	g_auto(Played) played = play(PROCESS FAULTS(0x100000, 2) RECLAIM);

	assert_string_equal(played.requests, "audit 1 from 0\naudit 1 from 0\n"
					     "recount 1\naudit 1 from 0\n"
					     "recount 1\naudit 1 from 0\n"
					     "recount 1\naudit 1 from 0\n");
	assert_int_equal(played.status.resident_bytes, PAGE_BYTES);
}

TEST(an_attach_takes_its_baseline_before_the_start)
{
	g_auto(Played) played =
		play("begin adopt=1\nlist\nlisted pid=100\n"
		     "process.attach space=1 pid=100 comm=app\n"
		     "recount space=1 unseen=0,2\n"
		     "list_end\n"
		     "audit.done space=1 reached=0x100000000000000\n"
		     "region.audit space=1 start=0x100000 end=0x200000 vm_flags=3\n"
		     "pages.audit space=1 start=0x100000 end=0x200000 resident=3 anon=3\n"
		     "scan_end.audit space=1 end=0x100000000000000\n");
	g_autofree char *lines = folded(&played, "--at start");

	assert_has(lines, "[before tracing]");
	assert_int_equal(total_of(lines), 2 * PAGE_BYTES);
}

TEST(a_long_comm_leaves_out_programs_that_only_start_the_same)
{
	g_auto(Played) played =
		play_for_comm("a-very-long-name",
			      "process.exec space=1 pid=100 command=/bin/a-very-long-name-too\n"
			      "process.fork space=2 parent_space=1 pid=101 parent_pid=100\n"
			      "process.exec space=3 pid=102 command=/bin/a-very-long-name\n");
	const GPtrArray *processes = trace_processes(played.trace);

	assert_int_equal(processes->len, 1);
	assert_int_equal(((const struct trace_process *)processes->pdata[0])->pid, 102);
}

TEST(a_trace_that_cannot_be_written_ends_the_recording)
{
	g_autoptr(GPtrArray) entries = parse(LOG_HEADER PROCESS);
	g_autoptr(GError) error = NULL;

	assert_false(playback_run(&(struct playback){.entries = entries}, -1, &error));
	assert_non_null(error);
}

static void assert_as_in_kernel(const struct played *played, const struct log_entry *kernel)
{
	g_autofree char *at = g_strdup_printf("--pid %llu --at @%s", kernel->pid, kernel->mark);
	g_autofree char *anon_at = g_strconcat(at, " --kind anon", NULL);
	g_autofree char *all = folded(played, at), *anon = folded(played, anon_at);

	assert_int_equal(total_of(all), kernel->resident);
	assert_int_equal(total_of(anon), kernel->anon);
	assert_lacks(all, "[unattributed]");
}

static void check_fixture(const char *path)
{
	g_autoptr(GPtrArray) entries = NULL;
	g_auto(Played) played = {0};
	g_autofree char *text = NULL;

	print_message("%s\n", path);
	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	assert_has(text, "\nkernel ");
	assert_lacks(text, "/");
	entries = parse(text);
	played = play_entries(entries, NULL);
	for (guint i = 0; i < entries->len; i++) {
		const struct event *entry = entries->pdata[i];

		if (entry->type == LOG_KERNEL)
			assert_as_in_kernel(&played, (const void *)entry);
	}
}

TEST(saved_recordings_give_the_kernels_totals)
{
	g_autoptr(GDir) folder = g_dir_open(FIXTURES, 0, NULL);

	assert_non_null(folder);
	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *path = g_build_filename(FIXTURES, name, NULL);

		check_fixture(path);
	}
}

TEST(a_log_has_nothing_of_a_snapshots_registers_and_stack)
{
	struct {
		struct snapshot_event event;
		char stack[64];
	} snapshot;
	g_autoptr(GString) line = g_string_new(NULL);

	memset(&snapshot, 'S', sizeof(snapshot));
	snapshot.event.head = (struct event){.type = EVENT_SNAPSHOT, .tid = 7};
	log_format(line, &snapshot.event.head);
	assert_string_equal(line->str, "snapshot tid=7\n");
}

TEST(a_log_that_no_longer_fits_says_so)
{
	static const char *const refused[][2] = {
		{"event-log 0\n", "present version"},
		{LOG_HEADER "fault.run pages=1", "no whole event log"},
		{LOG_HEADER "work\nsneeze\n", "line 3: `sneeze`"},
		{LOG_HEADER "fault.sneeze\n", "`fault.sneeze`"},
		{LOG_HEADER "fault.run colour=1\n", "`colour=1`"},
		{LOG_HEADER "fault.run write=256\n", "`write=256`"},
		{LOG_HEADER "recount unseen=1,2,3,4,5\n", "`unseen="},
		{LOG_HEADER "thread.start comm=sixteen-letters!\n", "`comm="},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(log_parse(refused[i][0], &error));
		assert_has(error->message, refused[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_counts_as_its_faults_and_a_snapshot_as_nothing),
		cmocka_unit_test(each_loss_is_noted_once_with_the_events_since_the_last),
		cmocka_unit_test(lost_stacks_need_no_recount),
		cmocka_unit_test(a_loss_brings_a_recount_until_the_ring_has_room_for_it),
		cmocka_unit_test(a_cpu_that_goes_offline_brings_a_recount),
		cmocka_unit_test(a_process_that_the_kernel_no_longer_lists_has_ended),
		cmocka_unit_test(marks_past_the_limit_are_lost_but_roots_are_kept),
		cmocka_unit_test(the_rings_order_wins_over_the_times),
		cmocka_unit_test(the_end_does_not_wait_for_a_ring_that_keeps_filling),
		cmocka_unit_test(an_audit_goes_on_where_its_last_slice_stopped),
		cmocka_unit_test(an_audit_without_room_waits_for_its_next_turn),
		cmocka_unit_test(audits_that_mend_nothing_bring_recounts_and_then_end),
		cmocka_unit_test(an_attach_takes_its_baseline_before_the_start),
		cmocka_unit_test(a_long_comm_leaves_out_programs_that_only_start_the_same),
		cmocka_unit_test(a_trace_that_cannot_be_written_ends_the_recording),
		cmocka_unit_test(saved_recordings_give_the_kernels_totals),
		cmocka_unit_test(a_log_has_nothing_of_a_snapshots_registers_and_stack),
		cmocka_unit_test(a_log_that_no_longer_fits_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
