/* Each scenario dies of SIGSEGV or SIGBUS, for another reason. */
#include "support/workload.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

WRITER(use_buffer)

__attribute__((constructor)) static void leave_no_core(void)
{
	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
}

SITE void drop_buffer(char *start)
{
	MUST(munmap(start, MIB) == 0);
}

SITE void seal_buffer(char *start)
{
	MUST(mprotect(start, MIB, PROT_READ) == 0);
}

SITE void relocate_buffer(char *start, char *to)
{
	MUST(mremap(start, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

SITE void *recurse(void *depth) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[PAGE];

	frame[0] = 1;
	return frame[0] ? recurse((char *)depth + 1) : depth;
}

SCENARIO(null_pointer)
{
	use_buffer((char *)16, 1);
}

SCENARIO(wild_pointer)
{
	use_buffer((char *)0x123456789000, 1);
}

SCENARIO(non_canonical_pointer)
{
	use_buffer((char *)0xdeadbeefdeadbeef, 1);
}

SCENARIO(unmapped)
{
	char *start = area(MIB);

	drop_buffer(start);
	use_buffer(start, 1);
}

SCENARIO(unmapped_before_fork)
{
	char *start = area(MIB);
	pid_t child;

	drop_buffer(start);
	child = fork();
	if (!child)
		use_buffer(start, 1);
	MUST(waitpid(child, NULL, 0) == child);
}

SCENARIO(moved)
{
	char *start = area(MIB);

	relocate_buffer(start, area(MIB));
	use_buffer(start, 1);
}

SCENARIO(sealed)
{
	char *start = area(MIB);

	seal_buffer(start);
	use_buffer(start, 1);
}

SCENARIO(read_only)
{
	use_buffer(map_file(data_file(PAGE), PAGE, PROT_READ, MAP_PRIVATE), 1);
}

SCENARIO(short_file)
{
	use_buffer(map_file(data_file(PAGE), 4 * PAGE, READ_WRITE, MAP_SHARED), 4 * PAGE);
}

SCENARIO(main_overflow)
{
	MUST(setrlimit(RLIMIT_STACK, &(struct rlimit){2 * MIB, 2 * MIB}) == 0);
	recurse(NULL);
}

SCENARIO(thread_overflow)
{
	pthread_attr_t attributes;
	pthread_t thread;

	MUST(pthread_attr_init(&attributes) == 0 &&
	     pthread_attr_setstacksize(&attributes, 256 * KIB) == 0);
	MUST(pthread_create(&thread, &attributes, recurse, NULL) == 0);
	pthread_join(thread, NULL);
}
