#include "symbols/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/oom.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch.h"
#include "symbols/files/descriptors.h"
#include "symbols/sandbox/message.h"

#define NOBODY 65534
#define WORKER_FILES 256
#define ZYGOTE_SOCKET 3
#define REAP_TIME (G_TIME_SPAN_SECOND / 4)

#define REFUSAL (SECCOMP_RET_ERRNO | EPERM)
#define ALLOW_IF(condition, call)                                                                  \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                     \
		BPF_STMT(BPF_RET | BPF_K, (condition) ? SECCOMP_RET_ALLOW : REFUSAL)
#define ALLOW(call) ALLOW_IF(true, call)

/* The worker can use memory and the descriptors that it is given, and nothing else. */
static void restrict_calls(bool is_server)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCH_AUDIT, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(recvmsg),
		ALLOW(sendmsg),
		ALLOW(read),
		ALLOW(pread64),
		ALLOW(lseek),
		ALLOW(dup),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(fcntl),
		ALLOW(close),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mremap),
		ALLOW(munmap),
		ALLOW(madvise),
		ALLOW(futex),
		ALLOW(getrusage),
		ALLOW(exit_group),
		ALLOW_IF(is_server, accept4),
		ALLOW_IF(is_server, recvfrom),
		ALLOW_IF(is_server, sendto),
		ALLOW_IF(is_server, setsockopt),
		ALLOW_IF(is_server, shutdown),
		ALLOW_IF(is_server, poll),
		ALLOW_IF(is_server, epoll_create1),
		ALLOW_IF(is_server, epoll_ctl),
		ALLOW_IF(is_server, epoll_wait),
		ALLOW_IF(is_server, clock_gettime),
		BPF_STMT(BPF_RET | BPF_K, REFUSAL),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	      &(struct sock_fprog){G_N_ELEMENTS(filter), filter});
}

/* The limit on memory comes on top of what was inherited, which under a sanitizer is terabytes. */
static void set_limits(uint64_t memory)
{
	g_autofree char *status = NULL;
	const char *data = g_file_get_contents("/proc/self/status", &status, NULL, NULL)
				   ? strstr(status, "VmData:")
				   : NULL;
	rlim_t inherited = data ? g_ascii_strtoull(data + strlen("VmData:"), NULL, 10) * 1024 : 0;

	setrlimit(RLIMIT_DATA, &(struct rlimit){inherited + memory, inherited + memory});
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){WORKER_FILES, WORKER_FILES});
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

/* The recorder may be protected. A worker is the cheapest to lose: another takes its place. */
void offer_to_oom_killer(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	dprintf(fd, "%d", OOM_SCORE_ADJ_MAX);
	close(fd);
}

/* An ordinary user cannot become nobody, nor can root where a user namespace lacks that id. */
bool drop_privileges(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	if (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) != 0 && errno != EINVAL && errno != EPERM)
		return false;
	return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

static pid_t start_worker(sandbox_job *job, bool is_server, int socket, uint64_t memory)
{
	pid_t zygote = getpid(), pid = fork();

	if (pid != 0)
		return pid;
	close(ZYGOTE_SOCKET);
	set_limits(memory);
	offer_to_oom_killer();

	unsigned descriptors = descriptors_left();

	/* A change of user clears the parent-death signal. */
	if (drop_privileges() && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == zygote) {
		restrict_calls(is_server);
		job(socket, memory, descriptors);
	}
	_exit(0);
}

/* One that waits for a dead file system cannot even be killed, and is left behind. */
static void kill_and_reap(pid_t pid)
{
	if (pid <= 0)
		return;
	kill(pid, SIGKILL);
	for (int64_t end = g_get_monotonic_time() + REAP_TIME;
	     !waitpid(pid, NULL, WNOHANG) && g_get_monotonic_time() < end;)
		g_usleep(G_TIME_SPAN_MILLISECOND);
}

static void detach_from_recorder(const char *name, int socket)
{
	/* Out of reach of the terminal's signals: its work is still needed after Ctrl-C. */
	setsid();
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, name);
	dup2(socket, ZYGOTE_SOCKET);
	closefrom(ZYGOTE_SOCKET + 1);

	int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < ZYGOTE_SOCKET; fd++)
		dup2(null, fd);
	closefrom(ZYGOTE_SOCKET + 1);
}

static void run_zygote(sandbox_job *job, bool is_server)
{
	pid_t worker = 0;
	uint64_t memory;

	for (int socket; message_receive(ZYGOTE_SOCKET, &memory, sizeof(memory), &socket);) {
		kill_and_reap(worker);
		worker = 0;
		/* Those that a file system has let go since. */
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
		if (socket >= 0) {
			worker = start_worker(job, is_server, socket, memory);
			close(socket);
		}
	}
	kill_and_reap(worker);
}

/* Returns in both processes, as fork() does. The child ends when the recorder's socket closes. */
static struct sandbox fork_detached(const char *name)
{
	int ends[2];
	pid_t child;

	if (!message_connect(ends))
		return (struct sandbox){-1, -1};
	child = fork();
	if (child < 0)
		shortage_note(errno);
	if (child == 0)
		detach_from_recorder(name, ends[1]);
	else
		close(ends[1]);
	return (struct sandbox){child, ends[0]};
}

static struct sandbox fork_zygote(const char *name, sandbox_job *job, bool is_server)
{
	struct sandbox sandbox = fork_detached(name);

	if (sandbox.zygote)
		return sandbox;
	run_zygote(job, is_server);
	_exit(0);
}

struct sandbox sandbox_fork(const char *name, void (*serve)(int socket))
{
	struct sandbox sandbox = fork_detached(name);

	if (sandbox.zygote)
		return sandbox;
	serve(ZYGOTE_SOCKET);
	/* A thread that cannot exit would keep it open. */
	close(ZYGOTE_SOCKET);
	_exit(0);
}

struct sandbox sandbox_open(const char *name, sandbox_job *job)
{
	return fork_zygote(name, job, false);
}

struct sandbox sandbox_open_server(const char *name, sandbox_job *job)
{
	return fork_zygote(name, job, true);
}

void sandbox_close(struct sandbox *sandbox)
{
	sandbox_stop(sandbox);
	/* The zygote hangs up once it has reaped the worker, which a file system can delay. */
	poll(&(struct pollfd){.fd = sandbox->socket, .events = POLLIN}, 1, 1000);
	kill_and_reap(sandbox->zygote);
	close(sandbox->socket);
}

int sandbox_start_worker(struct sandbox *sandbox, uint64_t memory)
{
	int ends[2];

	if (!message_connect(ends))
		return -1;
	setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
		   sizeof(struct timeval));
	/* If this fails, the socket reads as that of a worker that died. */
	message_send(sandbox->socket, &memory, sizeof(memory), ends[1]);
	close(ends[1]);
	return ends[0];
}

void sandbox_end_worker(struct sandbox *sandbox)
{
	message_send(sandbox->socket, "", 1, -1);
}

void sandbox_stop(struct sandbox *sandbox)
{
	shutdown(sandbox->socket, SHUT_WR);
}
