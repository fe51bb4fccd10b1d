#include "heap/sampler/follow.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <string.h>

#include "heap/exec/files.h"
#include "heap/sampler/internal.h"

/* How far below the top of a stack we may be. The check demands a limit of twice this. */
#define MAIN_STACK_DEPTH (512 << 10)
#define THREAD_STACK_DEPTH (256 << 10)
/* The most that the new environment may take of a thread's stack, which can be as small as 16K. */
#define THREAD_STACK_USE 2048
#define JAVA "java"

static enum { FOLLOWS_NONE, FOLLOWS_JAVA, FOLLOWS_ALL } policy;
static struct handover handover;
static struct exec_functions next;
static pthread_t main_thread;
static uintptr_t main_stack;
static bool execs_are_redirected;

const struct exec_functions *next_functions(void)
{
	if (__atomic_load_n(&next.execve, __ATOMIC_ACQUIRE))
		return &next;
	next.execv = dlsym(RTLD_NEXT, "execv");
	next.execvp = dlsym(RTLD_NEXT, "execvp");
	next.execvpe = dlsym(RTLD_NEXT, "execvpe");
	next.fexecve = dlsym(RTLD_NEXT, "fexecve");
	next.execveat = dlsym(RTLD_NEXT, "execveat");
	next.posix_spawn = dlsym(RTLD_NEXT, "posix_spawn");
	next.posix_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
	next.system = dlsym(RTLD_NEXT, "system");
	next.popen = dlsym(RTLD_NEXT, "popen");
	__atomic_store_n(&next.execve, dlsym(RTLD_NEXT, "execve"), __ATOMIC_RELEASE);
	return &next;
}

static const char *name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* Programs whose job is to run another, on an ordinary stack and with no filter of their own. */
static bool is_wrapper(const char *name)
{
	static const char wrappers[][12] = {
		"sh",	  "ash",     "dash",	"bash",	   "zsh",     "ksh",	   "ksh93",
		"mksh",	  "busybox", "env",	"timeout", "nice",    "nohup",	   "coreutils",
		"stdbuf", "xargs",   "time",	"setsid",  "taskset", "ionice",	   "chrt",
		"flock",  "prlimit", "setarch", "choom",   "numactl", "dumb-init", "tini",
		"make",	  "gmake",   "ninja",
	};

	for (size_t i = 0; i < sizeof(wrappers) / sizeof(*wrappers); i++)
		if (!strcmp(name, wrappers[i]))
			return true;
	return false;
}

static void choose_by_executable(void)
{
	char path[EXEC_PATH_BYTES];
	long length = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof(path));

	if (length <= 0 || length == sizeof(path))
		return;
	path[length] = '\0';
	if (is_wrapper(name_of(path)))
		policy = FOLLOWS_ALL;
	else if (!strcmp(name_of(path), JAVA))
		policy = FOLLOWS_JAVA; /* its launcher may start over, with a new library path */
}

/* The string is libc's own, whoever else defines what. */
static bool is_in_libc(const void *function)
{
	Dl_info ours, libc;

	return dladdr(function, &ours) && dladdr(gnu_get_libc_version(), &libc) &&
	       ours.dli_fbase == libc.dli_fbase;
}

void follow_start(const struct handover *given)
{
	handover = *given;
	main_thread = pthread_self();
	main_stack = (uintptr_t)__builtin_frame_address(0);
	if (handover.follows_always)
		policy = FOLLOWS_ALL;
	else
		choose_by_executable();
	/* A library like fakechroot's may run another file than the one that we checked. */
	execs_are_redirected = policy != FOLLOWS_NONE && !is_in_libc(next_functions()->execve);
}

bool follows(const char *file)
{
	return policy != FOLLOWS_NONE && recorder_listens() && file &&
	       (policy == FOLLOWS_ALL || !strcmp(name_of(file), JAVA));
}

/* A stack that the program made itself, for clone(), a signal or a coroutine, may be tiny. */
static bool has_stack_for(char *const *environment)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	pthread_t thread = pthread_self();

	if (pthread_equal(thread, main_thread))
		return main_stack + MAIN_STACK_DEPTH - here < 2 * MAIN_STACK_DEPTH;
	/* glibc keeps a thread's descriptor at the top of its stack. */
	return (uintptr_t)thread - here < THREAD_STACK_DEPTH &&
	       handover_size(environment) <= THREAD_STACK_USE;
}

/* SAMPLING_ON if the attempt has settled the matter. */
__attribute__((noinline)) static enum sampling
check_and_attempt(const struct exec_plan *plan, exec_attempt *attempt, void *context)
{
	char path[EXEC_PATH_BYTES];
	int saved = errno;
	enum sampling verdict = exec_check(&handover, plan, path);
	char **environment;

	if (verdict != SAMPLING_ON)
		return verdict;
	environment = handover_add(&handover, plan->environment,
				   alloca(handover_size(plan->environment)));
	/* As late as can be: the library is removed soon after the recorder stops listening. */
	if (recorder_listens() && attempt(plan, path, environment, context))
		return SAMPLING_ON;
	errno = saved;
	return SAMPLING_UNSURE;
}

bool follow(const struct exec_plan *plan, exec_attempt *attempt, void *context)
{
	enum sampling verdict = !execs_are_redirected && has_stack_for(plan->environment)
					? check_and_attempt(plan, attempt, context)
					: SAMPLING_UNSURE;

	if (verdict != SAMPLING_ON && verdict != SAMPLING_NONE)
		sampler_report(SAMPLER_REFUSAL, verdict, 0, 0);
	return verdict == SAMPLING_ON;
}
