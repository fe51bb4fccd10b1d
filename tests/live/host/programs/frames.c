/* Touches memory from below each kind of frame that an unwinder finds hard. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "touch.h"

FRAME void fill(void)
{
	touch();
}

FRAME void through_libc(int value)
{
	void *(*volatile set)(void *, int, size_t) = memset;

	set(fresh_memory(), value, TOUCHED);
}

FRAME void with_alloca(size_t size)
{
	*(volatile char *)alloca(size) = 0;
	fill();
}

FRAME void realigned(size_t size)
{
	_Alignas(128) volatile char aligned[128];

	aligned[0] = 0;
	*(volatile char *)alloca(size) = aligned[0];
	fill();
}

FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		fill();
}

FRAME void handler(int signal)
{
	(void)signal;
	fill();
}

static inline __attribute__((always_inline)) void signal_self(int flags)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
	raise(SIGUSR1);
}

FRAME void on_own_stack(void)
{
	signal_self(0);
}

FRAME void on_alternate_stack(void)
{
	sigaltstack(&(stack_t){.ss_sp = fresh_memory(), .ss_size = TOUCHED}, NULL);
	signal_self(SA_ONSTACK | SA_SIGINFO);
}

FRAME void *in_thread(void *result)
{
	fill();
	return result;
}

FRAME void in_syscall(void)
{
	if (mmap(NULL, TOUCHED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		 -1, 0) == MAP_FAILED)
		err(1, "mmap");
}

FRAME void in_child(void)
{
	if (fork() == 0) {
		fill();
		_exit(0);
	}
	wait(NULL);
}

__attribute__((constructor)) FRAME void before_main(void)
{
	fill();
}

__attribute__((destructor)) FRAME void after_main(void)
{
	fill();
}

int main(int argc, char **argv)
{
	pthread_t thread;

	through_libc(argc);
	with_alloca(strlen(argv[0]) * 100);
	realigned(strlen(argv[0]));
	recurse(200);
	on_own_stack();
	on_alternate_stack();
	in_syscall();
	in_child();
	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
		return 1;
	await_go();
	return 0;
}
