/* Address spaces and calls for `maps`, `history` and `timeline` to describe. */
#include "support/workload.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>

WRITER(fill_most)
WRITER(fill_rest)
READER(read_file)

SITE char *map_buffer(size_t length)
{
	return area(length);
}

SITE char *map_plain(size_t length, int protection, int flags, int fd)
{
	char *start = mmap(NULL, length, protection, flags, fd, 0);

	MUST(start != MAP_FAILED);
	return start;
}

static char *attach_segment(size_t length)
{
	int id = shmget(IPC_PRIVATE, length, 0600);
	char *start = shmat(id, NULL, 0);

	MUST(start != MAP_FAILED && shmctl(id, IPC_RMID, NULL) == 0);
	return start;
}

SITE void grow_stack(void)
{
	char frame[MIB];

	write_pages(frame, sizeof(frame));
}

/* One of each thing that pmap names, counts or sums in its own way. */
SCENARIO(every_kind)
{
	char *file = map_plain(MIB, READ_WRITE, MAP_PRIVATE, data_file(MIB));
	char *split = map_plain(MIB, READ_WRITE, MAP_PRIVATE, data_file(MIB));

	hold("first");
	read_file(file, MIB);
	fill_most(file, MIB / 4);
	MUST(mprotect(split + MIB / 2, PAGE, PROT_READ | PROT_EXEC) == 0);
	fill_most(map_plain(MIB, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), MIB / 2);
	fill_most(map_plain(MIB, READ_WRITE, MAP_SHARED, memory_file(MIB)), MIB / 4);
	fill_most(attach_segment(MIB), MIB / 8);
	map_plain((size_t)1 << 40, PROT_NONE, PRIVATE_ANONYMOUS | MAP_NORESERVE, -1);
	for (int i = 0; i < 3; i++)
		fill_most(sbrk(64 * PAGE), 32 * PAGE);
	grow_stack();
	hold("second");
	MUST(munmap(file + PAGE, PAGE) == 0 && mprotect(split, MIB, READ_WRITE) == 0);
	if (fork_warm() == 0) {
		hold("child");
		_exit(0);
	}
	MUST(wait(NULL) > 0);
}

SITE void *allocate_and_hold(void *unused)
{
	char *buffer = map_buffer(4 * MIB);
	void *volatile block = malloc(1000);

	MUST(prctl(PR_SET_NAME, "helper") == 0);
	fill_most(buffer, 3 * MIB);
	fill_rest(buffer + 3 * MIB, MIB);
	/* A kernel may be built without these names. */
	if (prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, area(MIB), MIB, "my-cache") == 0)
		puts("named");
	printf("buffer %016zx\nblock %zx\ntid %d\n", (size_t)buffer, (size_t)block, gettid());
	hold("threaded");
	free(block);
	return unused;
}

SCENARIO(owners)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, allocate_and_hold, NULL) == 0);
	MUST(pthread_join(thread, NULL) == 0);
}

SITE void protect_buffer(char *start, size_t length)
{
	MUST(mprotect(start, length, PROT_READ) == 0);
}

SITE void move_buffer(char *start, size_t length, char *to)
{
	MUST(mremap(start, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

SITE void discard_buffer(char *start, size_t length)
{
	MUST(madvise(start, length, MADV_DONTNEED) == 0);
}

SITE void unmap_buffer(char *start, size_t length)
{
	MUST(munmap(start, length) == 0);
}

SCENARIO(life)
{
	char *to = area(MIB), *start;

	printf("to %zx\n", (size_t)to);
	hold("born");
	start = map_plain(MIB, READ_WRITE, PRIVATE_ANONYMOUS | MAP_NORESERVE, -1);
	MUST(madvise(start, MIB, MADV_NOHUGEPAGE) == 0);
	fill_most(start, MIB);
	protect_buffer(start, MIB);
	move_buffer(start, MIB, to);
	discard_buffer(to, MIB / 2);
	unmap_buffer(to, MIB);
	hold("dead");
	printf("start %zx\n", (size_t)start);
}

/* At fixed addresses, so that strace sees the same calls in a run of its own. */
SCENARIO(calls)
{
	char *at = (char *)0x200000000;

	hold("first");
	MUST(mmap(at, MIB, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1,
		  0) == at);
	MUST(mprotect(at, PAGE, PROT_NONE) == 0);
	MUST(munmap(at + 1, PAGE) != 0);
	MUST(madvise(at + PAGE, 4 * PAGE, MADV_DONTNEED) == 0);
	MUST(mlock(at + PAGE, 2 * PAGE) == 0 && mlock2(at + 4 * PAGE, PAGE, MLOCK_ONFAULT) == 0);
	MUST(mremap(at + MIB / 2, MIB / 2, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, at + 2 * MIB) ==
	     at + 2 * MIB);
	MUST(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, -1, 2 * PAGE) == MAP_FAILED);
	MUST(shmdt(at) != 0);
	MUST(munmap(at, 3 * MIB) == 0);
	hold("last");
}
