/* The distribution's own programs, stopped at seeded moments and marked from the shell. */
#include "harness/live.h"

#define STOPS (long_run() ? 20 : 5)

/* Each parent first, so that no process can start unseen. */
static void freeze_descendants(pid_t parent, GArray *frozen)
{
	for (const pid_t *child = kernel_children(parent); *child; child++) {
		/* Not the recorder's own helper. */
		if (g_str_has_prefix(read_file(text("/proc/%d/comm", *child)), "rssblame"))
			continue;
		freeze(*child);
		g_array_append_val(frozen, *child);
		freeze_descendants(*child, frozen);
	}
}

static void stop_and_mark(struct recording *recording)
{
	g_autoptr(GArray) frozen = g_array_new(false, false, sizeof(pid_t));

	freeze_descendants(child_pid(recording->recorder), frozen);
	for (guint i = 0; i < frozen->len; i++) {
		pid_t pid = g_array_index(frozen, pid_t, i);

		if (kernel_state(pid) == 'T')
			g_ptr_array_add(
				recording->moments,
				(void *)mark_moment(pid, text("stop%u", recording->moments->len)));
	}
	for (guint i = frozen->len; i > 0; i--)
		thaw(g_array_index(frozen, pid_t, i - 1));
}

/* Of the recorder's descendants, living or reaped, but for its own helper. */
static uint64_t ticks_used_below(pid_t parent)
{
	enum { FIRST_TIME = 12, TIMES = 4 }; /* among the fields after the name */
	uint64_t ticks = 0;

	for (const pid_t *child = kernel_children(parent); *child; child++) {
		g_autofree char *stat = NULL;
		g_auto(GStrv) fields = NULL;

		if (!g_file_get_contents(text("/proc/%d/stat", *child), &stat, NULL, NULL) ||
		    !strrchr(stat, ')') || strstr(stat, "(rssblame"))
			continue;
		fields = g_strsplit(strrchr(stat, ')'), " ", -1);
		for (int i = 0; i < TIMES; i++)
			ticks += g_ascii_strtoull(fields[FIRST_TIME + i], NULL, 10);
		ticks += ticks_used_below(*child);
	}
	return ticks;
}

/* The command must run until it is killed. */
static struct recording *assert_matches_the_kernel(const char *command)
{
	struct recording *recording = record("-- %s", command);
	GRand *random = keep(g_rand_new_with_seed(live_seed()), (GDestroyNotify)g_rand_free);
	uint64_t due = 0;

	/* By its processor time, so that a program gets as far on a busy machine as on an idle one.
	 */
	for (int stop = 0; stop < STOPS; stop++) {
		due += g_rand_int_range(random, 5, 40);
		AWAIT(ticks_used_below(child_pid(recording->recorder)) >= due);
		stop_and_mark(recording);
	}
	assert_true(recording->moments->len >= STOPS);
	kill(-child_pid(recording->recorder), SIGTERM);
	child_status(recording->recorder);
	assert_true(info_figure(recording, "complete"));
	assert_int_equal(info_figure(recording, "lost_events"), 0);
	for (guint i = 0; i < recording->moments->len; i++)
		assert_totals(recording, recording->moments->pdata[i]);
	return recording;
}

static void assert_stacks_are_whole(const struct recording *recording)
{
	const char *owners = folded(recording, "--kind anon");
	/* The second name comes from libc's debug file, where that is installed. */
	int64_t whole = folded_through(owners, "__libc_start_main") +
			folded_through(owners, "__libc_start_main_impl");

	assert_in_range(100 * whole / folded_total(owners), 97, 100);
}

TEST(python)
{
	write_file("churn.py", "import json\n"
			       "while True:\n"
			       "    table = {str(n): [n] * (n % 30) for n in range(150000)}\n"
			       "    text = json.dumps(table)\n");
	assert_stacks_are_whole(assert_matches_the_kernel("/usr/bin/python3 churn.py"));
}

TEST(sqlite)
{
	assert_stacks_are_whole(assert_matches_the_kernel(
		"sqlite3 :memory: 'create table t(k primary key, v);"
		"with recursive n(i) as (select 1 union all select i + 1 from n) "
		"replace into t select i % 300000, randomblob(i % 400) from n'"));
}

TEST(node)
{
	write_file("churn.js", "const kept = [];\n"
			       "for (let n = 0; ; n++)\n"
			       "  kept[n % 200000] = n % 500 ? { n, text: `item ${n}` } : "
			       "Buffer.alloc(200000, n);\n");
	assert_matches_the_kernel("node churn.js");
}

TEST(gcc)
{
	GString *source = g_string_new("#include <stdio.h>\n");

	for (int i = 0; i < 300; i++)
		g_string_append_printf(
			source,
			"void f%d(int *a, int n) { while (n--) printf(\"%%d\", a[n] * %d); }\n", i,
			i);
	write_file("many.c", keep(g_string_free(source, false), g_free));
	assert_matches_the_kernel("env TMPDIR=. sh -ec 'while :; do gcc -O2 -c many.c; done'");
}

TEST(stress_ng_mmap)
{
	assert_matches_the_kernel("stress-ng --quiet --timeout 600 --mmap 1 --mmap-bytes 16M");
}

TEST(stress_ng_mremap)
{
	assert_matches_the_kernel("stress-ng --quiet --timeout 600 --mremap 1 --mremap-bytes 16M");
}

TEST(stress_ng_madvise)
{
	assert_matches_the_kernel("stress-ng --quiet --timeout 600 --madvise 1");
}

LIVE_MAIN()
