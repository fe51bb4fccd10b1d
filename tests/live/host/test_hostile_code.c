/* Whatever a traced program's files and stacks hold, the recording ends well and counts its pages.
 */
#include <signal.h>

#include "stack_checks.h"

static void garbage_stacks(G_GNUC_UNUSED void **state)
{
	output_of("gcc -O2 %s -o garbage", source("garbage.c"));
	assert_in_range(folded_through(stacks_of("./garbage"), "on_garbage"), TOUCHED, 2 * TOUCHED);
}

static void corrupt_section(const char *section, GRand *random)
{
	g_autofree char *bytes = NULL;
	gsize size;

	output_of("objcopy --dump-section %s=section plain copy", section);
	assert_true(g_file_get_contents("section", &bytes, &size, NULL));
	for (gsize i = 0; i <= size / 16; i++)
		bytes[g_rand_int(random) % size] =
			(char)(g_rand_boolean(random) ? 0xff : g_rand_int(random));
	assert_true(g_file_set_contents("section", bytes, (gssize)size, NULL));
	output_of("objcopy --update-section %s=section plain corrupt%s%u", section, section,
		  g_rand_int(random));
}

static void corrupt_unwind_tables_and_dwarf(G_GNUC_UNUSED void **state)
{
	static const char *const sections[] = {".eh_frame", ".eh_frame_hdr", ".debug_info",
					       ".debug_abbrev", ".debug_line"};
	GRand *random = keep(g_rand_new_with_seed(live_seed()), (GDestroyNotify)g_rand_free);
	const int count = 4 * G_N_ELEMENTS(sections);

	output_of("gcc -O2 -g -DENTRY=main %s -o plain", source("plugin.c"));
	for (int i = 0; i < count; i++)
		corrupt_section(sections[i % G_N_ELEMENTS(sections)], random);

	const char *lines = stacks_of("sh -ec 'for program in corrupt*; do ./$program; done'");

	assert_true(folded_through(lines, "fill") >= count * TOUCHED);
}

/* The process that reads symbols and DWARF, or 0. Its parent is a child of the recorder. */
static pid_t find_worker(const struct recording *recording)
{
	for (const pid_t *child = kernel_children(child_pid(recording->recorder)); *child; child++)
		if (g_str_equal(read_file(text("/proc/%d/comm", *child)), "rssblame-names\n"))
			return *kernel_children(*child);
	return 0;
}

static struct recording *record_until_worker_runs(pid_t *worker)
{
	output_of("gcc -O2 -g -DENTRY=main %s -o plain", source("plugin.c"));

	struct recording *recording =
		record_command("sh -c 'until [ -e go ]; do sleep 0.1; done; ./plain'");

	AWAIT((*worker = find_worker(recording)) &&
	      strstr(read_file(text("/proc/%d/status", *worker)), "Seccomp:\t2"));
	return recording;
}

static void the_worker_is_confined_and_dies_with_the_recorder(G_GNUC_UNUSED void **state)
{
	pid_t worker;
	struct recording *recording = record_until_worker_runs(&worker);
	const char *status = read_file(text("/proc/%d/status", worker));

	assert_contains(status, "Uid:\t65534\t65534\t65534");
	assert_contains(status, "CapPrm:\t0000000000000000");
	assert_string_equal(read_file(text("/proc/%d/oom_score_adj", worker)), "1000\n");
	kill(child_pid(recording->recorder), SIGKILL);
	AWAIT(!kernel_state(worker));
}

static void assert_names_go_on_after(int signal)
{
	pid_t worker;
	struct recording *recording = record_until_worker_runs(&worker);

	kill(worker, signal);
	write_file("go", "");
	assert_whole_stacks(touched_in(recording), "main;fill", TOUCHED);
}

static void names_go_on_after_the_worker_is_killed(G_GNUC_UNUSED void **state)
{
	assert_names_go_on_after(SIGKILL);
}

static void names_go_on_after_the_worker_hangs(G_GNUC_UNUSED void **state)
{
	assert_names_go_on_after(SIGSTOP);
}

LIVE_MAIN(LIVE_TEST(garbage_stacks), LIVE_TEST(corrupt_unwind_tables_and_dwarf),
	  LIVE_TEST(the_worker_is_confined_and_dies_with_the_recorder),
	  LIVE_TEST(names_go_on_after_the_worker_is_killed),
	  LIVE_TEST(names_go_on_after_the_worker_hangs))
