/* The flight recorder on a whole machine, with a real limit and a real kill. */
#include "harness/live.h"

#include <stdlib.h>

static void assert_logged(const struct recording *recording, const char *comm, struct child *victim)
{
	const char *log = child_stderr(recording->recorder);

	if (!g_regex_match_simple(text("%s \\[%d\\] was killed for lack of memory.* The largest "
				       "call site is leak_here",
				       comm, child_pid(victim)),
				  log, 0, 0))
		live_fail("no line names the leak for %s:\n%s", comm, log);
}

TEST(the_page_of_a_kill_names_the_leak_with_its_bytes_from_before_the_history)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "app.service");
	struct recording *recording, saved = {0};
	const char *json, *at_kill, *message;
	struct child *leaker, *bystander;
	int64_t leaked, early, counted;

	write_file(text("%s/memory.max", cgroup->directory), "48M");
	recording = record("-a --keep 3M");
	/* The kernel takes this one first, and soon runs out again. */
	bystander = start_prepared(cgroup_enter, (void *)cgroup, "%s neighbour",
				   workload_path("tenants"));
	await_hold(bystander, "settled");
	write_file(text("/proc/%d/oom_score_adj", child_pid(bystander)), "1000");
	leaker = start_prepared(cgroup_enter, (void *)cgroup, "%s until_killed",
				workload_path("leaker"));
	assert_status(leaker, 128 + SIGKILL);
	AWAIT(strstr(child_stderr(recording->recorder), "-oom-leaker-"));
	recording_interrupt(recording);

	assert_logged(recording, "tenants", bystander);
	assert_logged(recording, "leaker", leaker);
	assert_contains(output_of("sh -c 'cat %s/saved/*-oom-leaker-*.html'", recording->trace),
			"leak_here");
	saved.trace = g_strchomp(
		(char *)output_of("sh -c 'ls %s/saved/*-leaker-*.rssb'", recording->trace));
	json = rssblame("info %s --format json", saved.trace);
	assert_contains(json, "\"cause\": \"thinned\"");

	/* The kernel's message on the kill has a count that lacks each CPU's last pages. */
	at_kill = folded(&saved, "--pid %d --at oom --kind anon", child_pid(leaker));
	message = strstr(g_strrstr(output_of("dmesg"), "Killed process"), "anon-rss:");
	counted = 1024 * strtoll(message + strlen("anon-rss:"), NULL, 10);
	assert_in_range(folded_total(at_kill), counted - MIB, counted + MIB);
	leaked = folded_through(at_kill, "leak_here");
	early = folded_through(at_kill, "load_early");
	assert_bytes("load_early", early, 4 * MIB);
	assert_in_range(leaked, folded_total(at_kill) - early - MIB, 48 * MIB);
}

LIVE_MAIN()
