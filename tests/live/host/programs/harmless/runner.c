/* runner WAY FILE: runs FILE in one of the ways below, and prints how that went. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define KILL_FOR(call)                                                                             \
	BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

static const char *way, *file;
static char *arguments[] = {"name", "argument", NULL};
static char *own_environment[] = {"B=2", "LD_PRELOAD=libm.so.6", "A=1", NULL};

static bool is(const char *name)
{
	return !strcmp(way, name);
}

static void wait_for(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	printf("%s: status %#x\n", way, status);
}

static int exec_plainly(void *unused)
{
	(void)unused;
	return execv(file, arguments);
}

static void *exec_on_thread(void *unused)
{
	exec_plainly(unused);
	return NULL;
}

static void forbid_unusual_calls(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		KILL_FOR(SYS_madvise),
		KILL_FOR(SYS_prctl),
		KILL_FOR(SYS_getxattr),
		KILL_FOR(SYS_faccessat),
		KILL_FOR(SYS_readlinkat),
		KILL_FOR(SYS_getdents64),
		KILL_FOR(SYS_fstatfs),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){sizeof(steps) / sizeof(*steps), steps}))
		abort();
	free(memset(malloc(8 << 20), 1, 8 << 20));
}

/* Only an OFD lock conflicts with a POSIX lock of the same process, and so can show it. */
static void spawn_while_locked(void)
{
	struct flock lock = {.l_type = F_RDLCK};
	int fd = open(file, O_RDONLY | O_CLOEXEC);
	pid_t child;

	if (fcntl(fd, F_SETLK, &lock) || posix_spawn(&child, file, NULL, NULL, arguments, environ))
		abort();
	wait_for(child);
	lock.l_type = F_WRLCK;
	fcntl(fd, F_OFD_GETLK, &lock);
	printf("still locked: %d\n", lock.l_type == F_RDLCK);
}

static void spawn(void)
{
	posix_spawn_file_actions_t actions;
	pid_t child;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, 5, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, 5, 6);
	posix_spawn_file_actions_addclose(&actions, 5);
	if (is("spawn-elsewhere"))
		posix_spawn_file_actions_addchdir_np(&actions, "elsewhere");
	error = (is("spawnp") ? posix_spawnp : posix_spawn)(&child, file, &actions, NULL, arguments,
							    environ);
	if (error)
		printf("error %d\n", error);
	else
		wait_for(child);
}

static void use_shell(void)
{
	FILE *stream;

	// NOLINTBEGIN(cert-env33-c)
	if (is("system")) {
		printf("status %#x\n", system(file));
	} else {
		stream = popen(file, "w");
		printf("status %#x\n", pclose(stream));
	}
	// NOLINTEND(cert-env33-c)
	for (char **entry = environ; *entry; entry++)
		puts(*entry);
}

static void exec_on_small_stack(void)
{
	char *pages = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	if (is("thread")) {
		pthread_attr_init(&attributes);
		pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
		pthread_create(&thread, &attributes, exec_on_thread, NULL);
		pthread_join(thread, NULL);
		return;
	}
	mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
	wait_for(clone(exec_plainly, pages + PAGE + PAGE / 4, CLONE_VM | CLONE_VFORK | SIGCHLD,
		       NULL));
}

static void exec_after_vfork(void)
{
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (!child) {
		execv(file, arguments);
		_exit(1);
	}
	wait_for(child);
}

/* With ever shorter arguments, until they fit with under 64 bytes to spare. */
static void exec_at_limit(void)
{
	enum { COUNT = 64, LENGTH = 4200, STACK = 1 << 20 };
	static char letters[LENGTH], *list[COUNT + 1];
	int length = LENGTH - 1;

	setrlimit(RLIMIT_STACK, &(struct rlimit){STACK, STACK});
	memset(letters, 'x', length);
	for (int i = 0; i < COUNT; i++)
		list[i] = letters;
	while (execv(file, list) && errno == E2BIG && length)
		letters[--length] = '\0';
}

static int exec_by_name(void)
{
	if (is("execve"))
		return execve(file, arguments, own_environment);
	if (is("no-environment"))
		return execve(file, arguments, NULL);
	if (is("execvp"))
		return execvp(file, arguments);
	if (is("execvpe"))
		return execvpe(file, arguments, own_environment);
	if (is("execl"))
		return execl(file, "name", "argument", NULL);
	if (is("execle"))
		return execle(file, "name", "argument", NULL, own_environment);
	if (is("execlp"))
		return execlp(file, "name", "argument", NULL);
	if (is("fexecve"))
		return fexecve(open(file, O_PATH | O_CLOEXEC), arguments, environ);
	if (is("execveat"))
		return execveat(open(".", O_PATH | O_CLOEXEC), file, arguments, environ, 0);
	if (is("seccomp"))
		forbid_unusual_calls();
	if (is("mixed-ids") && setreuid(-1, 65534))
		abort();
	return execv(file, arguments);
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	way = words[1];
	file = words[2];
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (!strncmp(way, "spawn", strlen("spawn")))
		spawn();
	else if (is("system") || is("popen"))
		use_shell();
	else if (is("locked"))
		spawn_while_locked();
	else if (is("thread") || is("tiny-stack"))
		exec_on_small_stack();
	else if (is("vfork"))
		exec_after_vfork();
	else if (is("limit"))
		exec_at_limit();
	else if (exec_by_name())
		printf("%s: errno %d\n", way, errno);
	return 0;
}
