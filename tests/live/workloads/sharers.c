/*
 * A family of processes that share memory, and do as the test says. Each reads its orders from the
 * FIFO "orders-N", and answers each with a PID in the FIFO "done".
 */
#include "support/workload.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define AREAS 26
#define LENGTH (4 * MIB)

/* "VERB AREA FIRST COUNT WORD": a letter, a range of its pages, and what else the verb needs. */
static struct order {
	char verb[16], word[64];
	char **area, *start;
	size_t length;
} order;

static char *areas[AREAS];
static int orders = -1, done;
static pid_t answer;
static pthread_t writer;
static _Atomic bool is_resting;

static long number(void)
{
	return strtol(order.word, NULL, 10);
}

static void listen_as(long member)
{
	char name[32];

	snprintf(name, sizeof(name), "orders-%ld", member);
	close(orders);
	orders = open(name, O_RDWR);
	MUST(orders >= 0);
}

SITE void do_private(void)
{
	*order.area = area(LENGTH);
}

SITE void do_huge(void)
{
	*order.area = huge_area(LENGTH);
}

SITE void do_shared(void)
{
	*order.area = map_file(-1, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
}

SITE void do_memfd(void)
{
	*order.area = map_file(memory_file(LENGTH), LENGTH, READ_WRITE, MAP_SHARED);
}

static void map_named(int flags)
{
	int fd = open(order.word, O_RDWR | O_CREAT, 0600);

	MUST(fd >= 0 && (ftruncate(fd, LENGTH) == 0 || errno == EINVAL));
	*order.area = map_file(fd, LENGTH, READ_WRITE, flags);
	close(fd);
}

SITE void do_file(void)
{
	map_named(MAP_SHARED);
}

SITE void do_private_file(void)
{
	map_named(MAP_PRIVATE);
}

SITE void do_view(void)
{
	int fd = open(order.word, O_RDONLY);

	*order.area = map_file(fd, LENGTH, PROT_READ, MAP_SHARED);
	close(fd);
}

/* Each has the same key, id and name as the others, in a namespace of its own. */
SITE void do_segment(void)
{
	int id;

	MUST(unshare(CLONE_NEWIPC) == 0);
	id = shmget(IPC_PRIVATE, LENGTH, 0600);
	*order.area = shmat(id, NULL, 0);
	MUST(*order.area != MAP_FAILED);
}

SITE void do_attach(void)
{
	*order.area = shmat(0, NULL, 0);
	MUST(*order.area != MAP_FAILED);
}

SITE void do_write(void)
{
	write_pages(order.start, order.length);
}

SITE void do_read(void)
{
	read_pages(order.start, order.length);
}

SITE void do_advise(void)
{
	int result;

	while ((result = madvise(order.start, order.length, (int)number())) && errno == EAGAIN)
		;
	MUST(result == 0);
}

SITE void do_lock(void)
{
	MUST(mlock(order.start, order.length) == 0);
}

/* The area must be one region. */
SITE void do_move(void)
{
	*order.area = mremap(*order.area, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_FIXED,
			     area(2 * LENGTH) + number() * PAGE);
	MUST(*order.area != MAP_FAILED);
}

SITE void do_remap(void)
{
	MUST(remap_file_pages(order.start, order.length, 0, number(), 0) == 0);
}

SITE void read_directly(int fd)
{
	MUST(pread(fd, order.start, order.length, 0) == (ssize_t)order.length);
}

SITE void do_direct(void)
{
	int fd = data_file(order.length);

	MUST(fsync(fd) == 0 && fcntl(fd, F_SETFL, O_DIRECT) == 0);
	read_directly(fd);
	close(fd);
}

SITE void do_pin(void)
{
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});

	MUST(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
		     &(struct iovec){order.start, order.length}, 1) == 0);
}

SITE void do_poke(void)
{
	MUST(process_vm_writev((pid_t)number(), &(struct iovec){order.start, order.length}, 1,
			       &(struct iovec){order.start, order.length}, 1,
			       0) == (ssize_t)order.length);
}

SITE void do_poke_file(void)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%ld/mem", number());
	fd = open(path, O_WRONLY);
	MUST(pwrite(fd, order.start, order.length, (off_t)order.start) == (ssize_t)order.length);
	close(fd);
}

/* Far more events than a small ring holds. */
SITE void do_flood(void)
{
	char *page = area(PAGE);

	for (int i = 0; i < 2000; i++) {
		write_pages(page, PAGE);
		MUST(madvise(page, PAGE, MADV_DONTNEED) == 0);
	}
}

SITE void do_name(void)
{
	MUST(prctl(PR_SET_NAME, order.word) == 0);
}

SITE void do_fork(void)
{
	pid_t child = fork();

	MUST(child >= 0);
	if (!child)
		listen_as(number());
	answer = child ? 0 : getpid();
}

static void *keep_writing(void *range)
{
	while (!is_resting)
		write_pages(((struct iovec *)range)->iov_base, ((struct iovec *)range)->iov_len);
	return NULL;
}

/* Starts a thread that writes to the range, until `rest`. */
SITE void do_busy(void)
{
	static struct iovec range;

	range = (struct iovec){order.start, order.length};
	MUST(pthread_create(&writer, NULL, keep_writing, &range) == 0);
}

SITE void do_rest(void)
{
	is_resting = true;
	MUST(pthread_join(writer, NULL) == 0);
}

static int write_in_parent(void *unused)
{
	(void)unused;
	write_pages(order.start, order.length);
	return 0;
}

SITE void do_vfork(void)
{
	MUST(clone(write_in_parent, area(LENGTH) + LENGTH, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL) >
	     0);
}

#define VERB(name)                                                                                 \
	{                                                                                          \
#name, do_##name                                                                   \
	}

static const struct {
	const char *name;
	void (*run)(void);
} verbs[] = {VERB(private), VERB(huge),	  VERB(shared),	      VERB(memfd), VERB(file),
	     VERB(segment), VERB(attach), VERB(private_file), VERB(write), VERB(read),
	     VERB(advise),  VERB(lock),	  VERB(move),	      VERB(remap), VERB(direct),
	     VERB(pin),	    VERB(poke),	  VERB(poke_file),    VERB(flood), VERB(name),
	     VERB(fork),    VERB(vfork),  VERB(view),	      VERB(busy),  VERB(rest)};

static void obey(const char *line)
{
	size_t first = 0, count = 0, verb = 0;
	char letter = 'a';

	/* NOLINTNEXTLINE(cert-err34-c): the test is the only writer */
	sscanf(line, "%15s %c %zu %zu %63s", order.verb, &letter, &first, &count, order.word);
	order.area = &areas[letter - 'a'];
	order.start = *order.area + first * PAGE;
	order.length = count * PAGE;
	while (strcmp(verbs[verb].name, order.verb) != 0)
		MUST(++verb < sizeof(verbs) / sizeof(*verbs));
	verbs[verb].run();
}

static void report_failure(void)
{
	(void)!write(done, &(pid_t){-1}, sizeof(pid_t));
}

SCENARIO(family)
{
	done = open("done", O_RDWR);
	MUST(atexit(report_failure) == 0);
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && signal(SIGCHLD, SIG_IGN) != SIG_ERR);
	listen_as(0);
	for (;;) {
		char line[128] = "";

		MUST(read(orders, line, sizeof(line) - 1) > 0);
		answer = getpid();
		obey(line);
		MUST(!answer || write(done, &answer, sizeof(answer)) == sizeof(answer));
	}
}
