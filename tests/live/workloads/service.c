/* Processes to attach to, and crowds of them. */
#include "support/workload.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

WRITER(early_writer)
WRITER(late_writer)
WRITER(child_writer)

SCENARIO(grow)
{
	char *early = area(32 * MIB), *late = area(16 * MIB);

	early_writer(early, 32 * MIB);
	hold("idle");

	late_writer(late, 16 * MIB);
	claim("late_writer", late, 16 * MIB);
	hold("grown");

	MUST(munmap(early, 8 * MIB) == 0);
	IN_CHILD({
		child_writer(early + 8 * MIB, MIB);
		claim("child_writer", early + 8 * MIB, MIB);
		claim("late_writer", late, 16 * MIB);
		hold("child");
	});
	hold("shrunk");
}

SCENARIO(touch)
{
	char *memory = area(MIB);

	late_writer(memory, MIB);
	claim("late_writer", memory, MIB);
	hold("touched");
}

#define CHURNED (4 * MIB)

static atomic_bool told_to_stop;
static char *churned[2];

static void stop_churning(int number)
{
	(void)number;
	told_to_stop = true;
}

static void churn_own(size_t thread)
{
	for (size_t round = 0; !told_to_stop; round++) {
		char *block = churned[thread] + round * 37 * PAGE % (CHURNED - 64 * PAGE);

		MUST(madvise(block, 48 * PAGE, MADV_DONTNEED) == 0);
		early_writer(block + 16 * PAGE, 48 * PAGE);
		usleep(100);
	}
}

/* Faults and releases on two threads until SIGUSR1. */
SCENARIO(churn)
{
	signal(SIGUSR1, stop_churning);
	churned[0] = area(CHURNED);
	churned[1] = area(CHURNED);
	hold("idle");
	run_threads(2, churn_own);
	hold("changed");

	/* Any page that the baseline put in the wrong place would now be left over or owed. */
	MUST(munmap(churned[0], CHURNED) == 0);
	MUST(madvise(churned[1], CHURNED, MADV_DONTNEED) == 0);
	late_writer(churned[1], CHURNED);
	claim_nothing("early_writer");
	claim("late_writer", churned[1], CHURNED);
	hold("rewritten");
}

/* Has so many regions below libc that only the audit lists it, and faults until SIGUSR1. */
SCENARIO(maze)
{
	const size_t regions = 60000;
	char *walls = area(regions * PAGE), *memory = area(MIB);

	for (size_t i = 0; i < regions; i += 2)
		MUST(mprotect(walls + i * PAGE, PAGE, PROT_READ) == 0);
	signal(SIGUSR1, stop_churning);
	hold("idle");
	for (volatile bool is_last = false; !is_last;) {
		is_last = told_to_stop;
		MUST(madvise(memory, PAGE, MADV_DONTNEED) == 0);
		late_writer(memory, PAGE);
	}
	hold("done");
}

/* Far more events than a small ring holds, with nothing regular that could be merged. */
SCENARIO(burst)
{
	const size_t pages = 16384;
	char *memory = area(pages * PAGE), *late = area(MIB);

	hold("idle");
	for (size_t i = 0; i < pages; i++) {
		early_writer(memory + i * 7919 % pages * PAGE, PAGE);
		if (i % 8 == 0)
			MUST(madvise(memory + i * 4099 % pages * PAGE, PAGE, MADV_DONTNEED) == 0);
	}
	MUST(munmap(memory, 4 * MIB) == 0);
	hold("changed");

	MUST(munmap(memory, pages * PAGE) == 0);
	/* So few that the ring holds a snapshot for each. */
	late_writer(late, 32 * PAGE);
	claim("late_writer", late, MIB);
	claim_nothing("early_writer");
	hold("emptied");
}

/* Two writers take turns, far from the top of the stack. */
SITE void deep_writers(char *early, char *late, size_t length)
{
	char depth[48 << 10];

	write_pages(depth, sizeof(depth));
	for (size_t offset = 0; offset < length; offset += 2 * PAGE) {
		early_writer(early + offset, 2 * PAGE);
		late_writer(late + offset, 2 * PAGE);
	}
}

SITE void first_caller(char *early, char *late, size_t length)
{
	deep_writers(early, late, length);
}

SITE void second_caller(char *early, char *late, size_t length)
{
	deep_writers(early, late, length);
}

/* The callers' stacks differ only in their outer frames. */
SCENARIO(deep)
{
	char *early = area(4 * MIB), *late = area(4 * MIB);

	first_caller(NULL, NULL, 0);
	hold("idle");
	first_caller(early, late, 3 * MIB);
	second_caller(early + 3 * MIB, late + 3 * MIB, MIB);
	claim("early_writer", early, 4 * MIB);
	claim("late_writer", late, 4 * MIB);
	claim("second_caller", early + 3 * MIB, MIB);
	claim("second_caller", late + 3 * MIB, MIB);
	hold("changed");
}

/* Fills a small ring, grows and shrinks. It stops at the top, and pauses at the end. */
SCENARIO(spike)
{
	char *memory = area(16 * MIB), *file = map_file(data_file(MIB), MIB, PROT_READ, MAP_SHARED);

	hold("idle");
	for (int i = 0; i < 2000; i++) {
		early_writer(memory, PAGE);
		MUST(madvise(memory, PAGE, MADV_DONTNEED) == 0);
	}
	read_pages(file, MIB);
	late_writer(memory, 16 * MIB);
	raise(SIGSTOP);
	MUST(munmap(file, MIB) == 0 && munmap(memory, 12 * MIB) == 0);
	late_writer(area(MIB), MIB);
	pause();
}

/* Has as many children at once as the argument says, and then one more. */
SCENARIO(throng)
{
	char *memory = area(MIB), end;
	int ends[2];

	MUST(pipe(ends) == 0);
	for (size_t i = number_argument(0); i > 0; i--)
		if (fork() == 0)
			_exit(close(ends[1]) || read(ends[0], &end, 1));
	close(ends[1]);
	for (size_t i = number_argument(0); i > 0; i--)
		MUST(wait(NULL) > 0);
	IN_CHILD({
		child_writer(memory, MIB);
		claim("child_writer", memory, MIB);
		hold("afterwards");
	});
}

/* Touches as many bytes as the argument says, and exits. */
SCENARIO(brief)
{
	child_writer(area(number_argument(0)), number_argument(0));
}

/* Forks as many children as the argument says, which touch four pages each. */
SCENARIO(crowd)
{
	char *memory = area(4 * PAGE);

	for (size_t i = number_argument(0); i > 0; i--) {
		pid_t child = fork();

		if (child == 0) {
			child_writer(memory, 4 * PAGE);
			_exit(EXIT_SUCCESS);
		}
		reap(child);
	}
	hold("alone");
}

SCENARIO(reuse_a_pid)
{
	char *memory = area(2 * MIB);
	pid_t child = 0;

	for (size_t length = MIB; length <= 2 * MIB; length += MIB) {
		struct clone_args request = {.exit_signal = SIGCHLD};

		if (child) {
			request.set_tid = (uintptr_t)&child;
			request.set_tid_size = 1;
		}
		child = syscall(SYS_clone3, &request, sizeof(request));
		if (child == 0) {
			warm_up();
			child_writer(memory, length);
			hold(length == MIB ? "first" : "second");
			_exit(EXIT_SUCCESS);
		}
		reap(child);
	}
}
