/* Address spaces that are copied, shared and replaced. */
#include "support/workload.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

WRITER(parent_writer)
WRITER(child_writer)
WRITER(late_writer)
READER(reader)

#define LENGTH (2 * MIB)
#define QUARTER (LENGTH / 4)

static char *written_area(void)
{
	char *memory = area(LENGTH);

	parent_writer(memory, LENGTH);
	return memory;
}

static void hold_unchanged(const char *mark, const char *memory)
{
	claim("parent_writer", memory, LENGTH);
	claim_nothing("child_writer");
	claim_nothing("late_writer");
	hold(mark);
}

static void rewrite_a_quarter(const char *mark, char *memory)
{
	child_writer(memory, QUARTER);
	claim("child_writer", memory, QUARTER);
	claim("parent_writer", memory + QUARTER, LENGTH - QUARTER);
	hold(mark);
}

SITE void protect(char *start, size_t length, int protection)
{
	MUST(mprotect(start, length, protection) == 0);
}

SCENARIO(child_copies_by_unprotecting_locked_pages)
{
	char *memory = written_area();

	protect(memory, QUARTER, PROT_READ);
	IN_CHILD({
		MUST(mlock(memory, QUARTER) == 0);
		protect(memory, QUARTER, READ_WRITE);
		claim("protect", memory, QUARTER);
		claim("parent_writer", memory + QUARTER, LENGTH - QUARTER);
		hold("copied");
	});
}

SCENARIO(child_copies_on_write)
{
	char *memory = written_area();

	IN_CHILD({
		reader(memory, LENGTH);
		hold_unchanged("inherited", memory);
		rewrite_a_quarter("copied", memory);
	});
	hold_unchanged("parent", memory);
}

SCENARIO(grandchild_inherits_from_both)
{
	char *memory = written_area();

	IN_CHILD({
		child_writer(memory, QUARTER);
		IN_CHILD({
			claim("child_writer", memory, QUARTER);
			claim("parent_writer", memory + QUARTER, LENGTH - QUARTER);
			hold("grandchild");
		});
	});
}

/*
 * Writes, and tells whether all pages kept their frames. The kernel copies even a page that has one
 * user if it holds that page for a moment, as compaction does.
 */
static bool writes_in_place(void (*writer)(char *, size_t), char *memory, size_t length)
{
	uint64_t before[LENGTH / PAGE], after[LENGTH / PAGE], changed = 0;
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	off_t offset = (off_t)((uintptr_t)memory / PAGE * sizeof(*before));

	MUST(pread(pagemap, before, sizeof(before), offset) == sizeof(before));
	writer(memory, length);
	MUST(pread(pagemap, after, sizeof(after), offset) == sizeof(after));
	close(pagemap);
	for (size_t i = 0; i < length / PAGE; i++)
		changed |= (before[i] ^ after[i]) & PAGEMAP_FRAME;
	return !changed;
}

static bool child_reuses_what_the_parent_copied(char *memory)
{
	int gate[2], status;
	char byte;
	pid_t child;

	MUST(pipe(gate) == 0);
	child = fork_warm();
	if (child == 0) {
		MUST(read(gate[0], &byte, 1) == 1);
		if (!writes_in_place(child_writer, memory, QUARTER))
			_exit(EAGAIN);
		hold_unchanged("reused", memory);
		_exit(EXIT_SUCCESS);
	}
	late_writer(memory, QUARTER);
	MUST(write(gate[1], "", 1) == 1 && waitpid(child, &status, 0) == child);
	MUST(!status || WEXITSTATUS(status) == EAGAIN);
	return !status;
}

SCENARIO(parent_copies_and_child_reuses)
{
	char *memory;

	while (!child_reuses_what_the_parent_copied(memory = written_area()))
		MUST(munmap(memory, LENGTH) == 0);
	claim("late_writer", memory, QUARTER);
	claim("parent_writer", memory + QUARTER, LENGTH - QUARTER);
	hold("copied");
}

SCENARIO(parent_reuses_after_the_child_left)
{
	char *memory;

	for (;; MUST(munmap(memory, LENGTH) == 0)) {
		memory = written_area();
		IN_CHILD();
		if (writes_in_place(late_writer, memory, LENGTH))
			break;
	}
	hold_unchanged("reused", memory);
}

SCENARIO(huge_page_is_copied_in_small_pages)
{
	char *memory = huge_area(LENGTH);

	parent_writer(memory, LENGTH);
	allow_huge_pages(false);
	IN_CHILD(rewrite_a_quarter("copied", memory));
}

SCENARIO(dontfork_and_wipeonfork)
{
	char *memory = written_area();

	MUST(madvise(memory, 2 * QUARTER, MADV_DONTFORK) == 0);
	MUST(madvise(memory + 2 * QUARTER, 2 * QUARTER, MADV_WIPEONFORK) == 0);
	MUST(madvise(memory, QUARTER, MADV_DOFORK) == 0);
	MUST(madvise(memory + 3 * QUARTER, QUARTER, MADV_KEEPONFORK) == 0);
	IN_CHILD({
		child_writer(memory + 2 * QUARTER, 5 * PAGE);
		claim("parent_writer", memory, 2 * QUARTER);
		claim("child_writer", memory + 2 * QUARTER, QUARTER);
		claim("parent_writer", memory + 3 * QUARTER, QUARTER);
		hold("child");
	});
	hold_unchanged("parent", memory);
}

/* A fork copies a region's page table only if the region has ever had a private page. */
SCENARIO(file_pages_come_only_with_private_ones)
{
	int fd = data_file(LENGTH);
	char *clean = map_file(fd, LENGTH, READ_WRITE, MAP_PRIVATE);
	char *mixed = map_file(fd, LENGTH, READ_WRITE, MAP_PRIVATE);
	char *cleaned = map_file(fd, LENGTH, READ_WRITE, MAP_PRIVATE);
	char *shared = map_file(memory_file(LENGTH), LENGTH, READ_WRITE, MAP_SHARED);

	parent_writer(mixed, PAGE);
	parent_writer(cleaned, PAGE);
	MUST(madvise(cleaned, PAGE, MADV_DONTNEED) == 0);
	parent_writer(shared, LENGTH);
	reader(clean, LENGTH);
	reader(mixed, LENGTH);
	reader(cleaned, LENGTH);
	IN_CHILD({
		child_writer(shared, QUARTER);
		claim("parent_writer", mixed, PAGE);
		claim("reader", clean, LENGTH);
		claim("reader", mixed + PAGE, LENGTH - PAGE);
		claim("reader", cleaned, LENGTH);
		claim("child_writer", shared, LENGTH);
		hold("child");
	});
}

static int write_as_child(void *memory)
{
	child_writer(memory, QUARTER);
	return EXIT_SUCCESS;
}

static void share_the_space(int flags)
{
	char *memory = area(LENGTH), *stack = area(QUARTER);

	late_writer(stack, QUARTER);
	reap(clone(write_as_child, stack + QUARTER, CLONE_VM | SIGCHLD | flags, memory));
	claim("child_writer", memory, LENGTH);
	hold("shared");
}

SCENARIO(vfork_shares_the_space)
{
	share_the_space(CLONE_VFORK);
}

SCENARIO(clone_vm_shares_the_space)
{
	share_the_space(0);
}

SCENARIO(fresh_program)
{
	char *memory = area(LENGTH);

	late_writer(memory, QUARTER);
	claim("late_writer", memory, LENGTH);
	claim_nothing("parent_writer");
	hold("fresh");
}

#define SELF "/proc/self/exe"
static char *fresh_arguments[] = {"forks", "fresh_program", NULL};

SCENARIO(exec_replaces_the_space)
{
	written_area();
	MUST(execv(SELF, fresh_arguments) == 0);
}

static void exec_on_one(size_t thread)
{
	if (thread == 0)
		MUST(execv(SELF, fresh_arguments) == 0);
	for (;;)
		MUST(munmap(written_area(), LENGTH) == 0);
}

SCENARIO(exec_from_a_thread)
{
	run_threads(3, exec_on_one);
}

/* An exec charges its arguments to the old space for a moment. */
SCENARIO(failed_exec_and_spawn_with_long_arguments)
{
	char *memory = written_area(), *long_word = area(QUARTER);
	char *arguments[] = {"forks", "fresh_program", long_word, NULL};
	pid_t child;

	for (size_t i = 0; i < 100 * KIB; i++)
		long_word[i] = 'x';
	MUST(execv("/nonexistent", arguments) != 0);
	MUST(posix_spawn(&child, SELF, NULL, NULL, arguments, environ) == 0);
	reap(child);
	hold_unchanged("parent", memory);
}
