#include "live.h"

#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Generous, since it is only reached by a test that fails. */
#define PATIENCE_SECONDS (in_guest() ? 300 : 120)
#define POLL_MICROSECONDS (in_guest() ? 20000 : 5000)

struct possession {
	void *data;
	GDestroyNotify destroy;
};

static GQueue possessions = G_QUEUE_INIT;
static GArray *tests;
static char *tests_directory, *program;

void *keep(void *data, GDestroyNotify destroy)
{
	struct possession possession = {data, destroy};

	g_queue_push_head(&possessions, g_memdup2(&possession, sizeof(possession)));
	return data;
}

const char *text(const char *format, ...)
{
	return FORMATTED(format);
}

void live_fail(const char *format, ...)
{
	fprintf(stderr, "%s\n", FORMATTED(format));
	children_describe();
	fail();
	abort();
}

void assert_contains(const char *haystack, const char *needle)
{
	if (!strstr(haystack, needle))
		live_fail("\"%s\" is missing from:\n%.4000s", needle, haystack);
}

void assert_bytes(const char *what, int64_t reported, int64_t expected)
{
	if (reported != expected)
		live_fail("%s: %" PRId64 " bytes instead of %" PRId64 " (%+g pages)", what,
			  reported, expected, (double)(reported - expected) / PAGE);
}

int64_t live_deadline(void)
{
	return g_get_monotonic_time() + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;
}

void live_pause(int64_t deadline, const char *awaited)
{
	if (g_get_monotonic_time() > deadline)
		live_fail("waited %d s in vain for %s", PATIENCE_SECONDS, awaited);
	g_usleep(POLL_MICROSECONDS);
}

const char *read_file(const char *path)
{
	GError *error = NULL;
	char *contents;

	if (!g_file_get_contents(path, &contents, NULL, &error))
		live_fail("%s", error->message);
	return keep(contents, g_free);
}

void write_file(const char *path, const char *contents)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0 || write(fd, contents, strlen(contents)) != (ssize_t)strlen(contents))
		live_fail("cannot write %s: %s", path, g_strerror(errno));
	close(fd);
}

bool in_guest(void)
{
	return g_getenv("LIVE_GUEST") != NULL;
}

const char *rssblame_path(void)
{
	return program;
}

const char *workload_path(const char *name)
{
	return text("%s/workloads/%s", tests_directory, name);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

static void remove_tree(void *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	g_free(path);
}

int live_setup(void **state)
{
	/* Not /tmp, which may be a tmpfs: its files would count as shared memory. */
	char *directory = g_strdup("/var/tmp/rssblame-test-XXXXXX");

	(void)state;
	if (!g_mkdtemp_full(keep(directory, remove_tree), 0755) || chdir(directory) != 0)
		return -1;
	channel_open();
	return 0;
}

int live_teardown(void **state)
{
	struct possession *possession;

	(void)state;
	while ((possession = g_queue_pop_head(&possessions))) {
		possession->destroy(possession->data);
		g_free(possession);
	}
	return chdir("/");
}

/* Returns in a child. The parent reaps whatever comes, and exits as that child does. */
static void continue_in_child(void)
{
	pid_t child = fork(), ended;
	int status = 0;

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		return;
	}
	do
		ended = wait(&status);
	while (ended > 0 && ended != child);
	_exit(shell_status(status));
}

static void isolate(void)
{
	if (unshare(CLONE_NEWPID | CLONE_NEWNS) != 0)
		err(EXIT_FAILURE, "cannot make namespaces for the tests");
	continue_in_child();
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
	    mount("proc", "/proc", "proc", 0, NULL) != 0)
		err(EXIT_FAILURE, "cannot mount /proc for the tests");
	/* The namespace's first process stays behind to reap orphans. */
	continue_in_child();
}

/* Before main(), which may ask workloads for their scenarios. */
__attribute__((constructor)) static void locate_programs(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	const char *chosen = g_getenv("RSSBLAME");
	const char *live = g_strrstr(self, "/tests/live/");

	if (!live)
		errx(EXIT_FAILURE, "%s is not in its build directory", self);
	tests_directory = g_strndup(self, live - self + strlen("/tests/live"));
	program = chosen ? g_canonicalize_filename(chosen, NULL)
			 : g_canonicalize_filename("../../rssblame", tests_directory);
}

bool long_run(void)
{
	return g_strcmp0(g_getenv("LONG"), "1") == 0;
}

uint32_t live_seed(void)
{
	const char *chosen = g_getenv("LIVE_SEED");
	uint32_t seed = chosen ? g_ascii_strtoull(chosen, NULL, 10) : 1;

	print_message("LIVE_SEED=%u\n", seed);
	return seed;
}

static bool is_left_out(const char *name)
{
	const char *list = g_getenv("LIVE_LEAVE_OUT");
	g_auto(GStrv) names = g_strsplit_set(list ? list : "", " \n", -1);

	return g_strv_contains((const char *const *)names, name);
}

void live_register(struct CMUnitTest test)
{
	if (!tests)
		tests = g_array_new(false, false, sizeof(test));
	if (!is_left_out(test.name))
		g_array_append_val(tests, test);
}

int live_run(int argc, char **argv)
{
	if (geteuid() != 0)
		errx(EXIT_FAILURE, "the live tests load BPF programs, which needs root. Use sudo.");
	if (!in_guest())
		isolate();
	/* The recorder would give its traces to whoever typed sudo. */
	g_unsetenv("SUDO_UID");
	g_unsetenv("SUDO_GID");
	g_unsetenv("SUDO_USER");
	umask(022);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests(program_invocation_short_name,
				       (struct CMUnitTest *)tests->data, tests->len, NULL,
				       NULL) != 0;
}
