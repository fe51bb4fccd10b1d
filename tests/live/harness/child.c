#include "live.h"

#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

struct child {
	const char *command;
	pid_t pid;
	int stdout_fd, stderr_fd;
	bool ended;
	int status;
};

static GList *children;
static struct rlimit usual_descriptors;

int shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static void child_destroy(void *data)
{
	struct child *child = data;

	/* It was left unreaped so that its number is still its own here. */
	kill(-child->pid, SIGKILL);
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	close(child->stdout_fd);
	close(child->stderr_fd);
	children = g_list_remove(children, child);
	g_free(child);
}

void raise_limit(int resource)
{
	struct rlimit old;

	getrlimit(resource, &old);
	setrlimit(resource, &(struct rlimit){old.rlim_max, old.rlim_max});
}

/* Each command keeps two descriptors until its test ends, and a slow machine is polled often. */
__attribute__((constructor)) static void allow_many_commands(void)
{
	getrlimit(RLIMIT_NOFILE, &usual_descriptors);
	raise_limit(RLIMIT_NOFILE);
}

static int capture_file(void)
{
	int fd = memfd_create("captured", MFD_CLOEXEC);

	assert_return_code(fcntl(fd, F_SETFL, O_APPEND), errno);
	return fd;
}

static void become(const struct child *child)
{
	setsid();
	/* A shell ignores some signals for what it runs in the background. */
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(child->stdout_fd, STDOUT_FILENO);
	dup2(child->stderr_fd, STDERR_FILENO);
	setrlimit(RLIMIT_NOFILE, &usual_descriptors);
}

struct child *start_prepared(GSpawnChildSetupFunc prepare, void *data, const char *format, ...)
{
	struct child child = {.command = FORMATTED(format)};
	g_auto(GStrv) words = NULL;

	if (!g_shell_parse_argv(child.command, NULL, &words, NULL))
		live_fail("cannot split this command into words: %s", child.command);
	child.stdout_fd = capture_file();
	child.stderr_fd = capture_file();
	child.pid = fork();
	assert_return_code(child.pid, errno);
	if (child.pid == 0) {
		become(&child);
		if (prepare)
			prepare(data);
		execvp(words[0], words);
		warn("%s", words[0]);
		_exit(127);
	}
	children = g_list_prepend(children, keep(g_memdup2(&child, sizeof(child)), child_destroy));
	return children->data;
}

struct child *start(const char *format, ...)
{
	return start_prepared(NULL, NULL, "%s", FORMATTED(format));
}

struct child *run(const char *format, ...)
{
	struct child *child = start("%s", FORMATTED(format));

	child_status(child);
	return child;
}

const char *output_of(const char *format, ...)
{
	struct child *child = start("%s", FORMATTED(format));

	assert_status(child, 0);
	return child_stdout(child);
}

const char *rssblame(const char *format, ...)
{
	return output_of("%s %s", rssblame_path(), FORMATTED(format));
}

pid_t child_pid(const struct child *child)
{
	return child->pid;
}

bool child_has_ended(struct child *child)
{
	siginfo_t info = {0};

	if (!child->ended && waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	    info.si_pid) {
		child->ended = true;
		child->status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
	}
	return child->ended;
}

int child_status(struct child *child)
{
	AWAIT(child_has_ended(child));
	return child->status;
}

void assert_status(struct child *child, int expected)
{
	if (child_status(child) != expected)
		live_fail("status %d instead of %d from: %s", child->status, expected,
			  child->command);
}

static const char *captured(int fd)
{
	return read_file(text("/proc/self/fd/%d", fd));
}

const char *child_stdout(const struct child *child)
{
	return captured(child->stdout_fd);
}

const char *child_stderr(const struct child *child)
{
	return captured(child->stderr_fd);
}

void children_describe(void)
{
	/* The first ones are what the test is about, and the last one is what it saw. */
	int early = 4;

	for (GList *link = g_list_last(children); link; link = link->prev, early--) {
		const struct child *child = link->data;
		const char *messages = child_stderr(child);

		if ((*messages && early > 0) || !link->prev)
			fprintf(stderr, "$ %s\n%.3000s", child->command, messages);
	}
}
