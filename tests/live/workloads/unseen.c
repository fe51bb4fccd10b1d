/*
 * Changes of RSS whose events carry no address. A hold called "changed" follows one at once; its
 * claims are due a second later.
 */
#include "support/workload.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

WRITER(first_writer)
WRITER(second_writer)
READER(first_reader)
READER(second_reader)

#define LENGTH HUGE_PAGE
#define HALF (LENGTH / 2)
#define QUARTER (LENGTH / 4)

/* Two regions of one file, each read whole by its own site. */
static char *read_halves(int fd, int flags)
{
	char *memory = map_file(fd, LENGTH, READ_WRITE, flags);

	MUST(madvise(memory, HALF, MADV_DONTDUMP) == 0);
	first_reader(memory, HALF);
	second_reader(memory + HALF, HALF);
	return memory;
}

static void hold_readers(const char *memory)
{
	claim("first_reader", memory, HALF);
	claim("second_reader", memory + HALF, HALF);
	hold("changed");
}

/* Releasing a part shows whether the new pages were found at their addresses. */
static void hold_gain(const char *frame, char *memory, size_t length)
{
	claim(frame, memory, length);
	hold("changed");
	MUST(munmap(memory, QUARTER + 3 * PAGE) == 0);
	claim(frame, memory, length);
	hold("trimmed");
}

static int clean_file(void)
{
	int fd;

	stay_on_this_cpu();
	fd = data_file(LENGTH);
	MUST(fsync(fd) == 0);
	return fd;
}

SCENARIO(pageout)
{
	char *memory = read_halves(clean_file(), MAP_SHARED);

	page_out(memory + QUARTER, 3 * QUARTER - 16 * PAGE);
	hold_readers(memory);
}

SCENARIO(pageout_by_another_process)
{
	char *memory = read_halves(clean_file(), MAP_SHARED);
	struct iovec range = {memory + QUARTER, HALF};
	int pidfd = syscall(SYS_pidfd_open, getpid(), 0);

	IN_CHILD(MUST(syscall(SYS_process_madvise, pidfd, &range, 1, MADV_PAGEOUT, 0) == HALF));
	hold_readers(memory);
}

SCENARIO(truncation_by_another_process)
{
	int fd = data_file(LENGTH);
	char *memory = read_halves(fd, MAP_SHARED);

	IN_CHILD(MUST(ftruncate(fd, QUARTER) == 0));
	claim("first_reader", memory, HALF);
	claim_nothing("second_reader");
	hold("changed");
}

static void punch(int fd, off_t offset, off_t length)
{
	MUST(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length) == 0);
}

SCENARIO(hole_punched_by_another_process)
{
	int fd = memory_file(LENGTH);
	char *memory = read_halves(fd, MAP_SHARED);

	IN_CHILD(punch(fd, HALF - 10 * PAGE, 77 * PAGE));
	hold_readers(memory);
}

SCENARIO(hole_punch_keeps_private_copies)
{
	int fd = memory_file(LENGTH);
	char *memory = read_halves(fd, MAP_PRIVATE);

	first_writer(memory + HALF, QUARTER);
	punch(fd, QUARTER, LENGTH);
	claim("first_reader", memory, HALF);
	claim("first_writer", memory + HALF, HALF);
	claim_nothing("second_reader");
	hold("changed");
}

SCENARIO(madv_remove_reaches_other_mappings)
{
	int fd = memory_file(LENGTH);
	char *memory = read_halves(fd, MAP_SHARED),
	     *twin = map_file(fd, LENGTH, READ_WRITE, MAP_SHARED);

	second_writer(twin, LENGTH);
	MUST(madvise(twin + QUARTER, HALF + PAGE, MADV_REMOVE) == 0);
	claim("second_writer", twin, LENGTH);
	hold_readers(memory);
}

SITE void collapse(char *start)
{
	/* A page that is briefly pinned or locked makes it ask for another try. */
	while (madvise(start, HUGE_PAGE, MADV_COLLAPSE) != 0)
		MUST(errno == EAGAIN);
}

SCENARIO(madv_collapse)
{
	/* Without advice: MADV_NOHUGEPAGE would forbid the call, and MADV_HUGEPAGE wake khugepaged.
	 */
	char *memory = map_file(-1, LENGTH, READ_WRITE, PRIVATE_ANONYMOUS);

	allow_huge_pages(false);
	first_writer(memory + HALF, HALF);
	allow_huge_pages(true);
	collapse(memory);
	allow_huge_pages(false);
	claim("first_writer", memory + HALF, HALF);
	hold_gain("collapse", memory, HALF);
}

SCENARIO(process_vm_writev_from_outside)
{
	char *source = area(HALF), *memory = area(LENGTH);
	struct iovec local = {source, HALF}, remote = {memory + 5 * PAGE, HALF};

	IN_CHILD(MUST(process_vm_writev(getppid(), &local, 1, &remote, 1, 0) == HALF));
	hold_gain("[kernel]", memory, LENGTH);
}

SITE void read_directly(int fd, char *start, size_t length)
{
	MUST(pread(fd, start, length, 0) == (ssize_t)length);
}

SCENARIO(direct_io)
{
	int fd = clean_file();
	char *memory = area(LENGTH);

	MUST(fcntl(fd, F_SETFL, O_DIRECT) == 0);
	read_directly(fd, memory + 5 * PAGE, HALF);
	hold_gain("read_directly", memory, LENGTH);
}

SITE void pin(int ring, char *start, size_t length)
{
	struct iovec buffer = {start, length};

	MUST(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0);
}

/* The child is there before the audit has looked, and gets only a part. */
SCENARIO(pinned_just_before_a_fork)
{
	int ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
	char *memory = area(LENGTH);

	MUST(madvise(memory + HALF, HALF, MADV_DONTFORK) == 0);
	pin(ring, memory, HALF + 3 * PAGE);
	IN_CHILD(hold_gain("pin", memory, HALF));
}

SCENARIO(read_by_an_io_uring_worker)
{
	struct io_uring_params layout = {0};
	int ring = syscall(SYS_io_uring_setup, 1, &layout);
	char *queue = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	char *memory = area(LENGTH);

	*entry = (struct io_uring_sqe){.opcode = IORING_OP_READ,
				       .flags = IOSQE_ASYNC,
				       .fd = data_file(HALF),
				       .addr = (uintptr_t)memory,
				       .len = HALF};
	*(unsigned *)(queue + layout.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	claim("[kernel]", memory, LENGTH);
	claim("[kernel];iou-wrk", memory, LENGTH);
	hold("changed");
}

static int fault_handler;
static char *handled, *contents;

static void register_for_faults(void)
{
	struct uffdio_api api = {.api = UFFD_API};
	struct uffdio_register range = {.mode = UFFDIO_REGISTER_MODE_MISSING};

	handled = area(LENGTH);
	contents = area(LENGTH);
	first_writer(contents, LENGTH);
	range.range = (struct uffdio_range){(uintptr_t)handled, LENGTH};
	fault_handler = syscall(SYS_userfaultfd, 0);
	MUST(ioctl(fault_handler, UFFDIO_API, &api) == 0);
	MUST(ioctl(fault_handler, UFFDIO_REGISTER, &range) == 0);
}

SITE void install_pages(uintptr_t start, size_t length)
{
	struct uffdio_copy copy = {.dst = start, .src = (uintptr_t)contents, .len = length};

	MUST(ioctl(fault_handler, UFFDIO_COPY, &copy) == 0);
}

SCENARIO(userfaultfd_ahead_of_faults)
{
	register_for_faults();
	install_pages((uintptr_t)handled + 5 * PAGE, HALF);
	hold_gain("install_pages", handled, LENGTH);
}

/* The thread that faults and the one that answers both have this frame. */
SITE void fault_or_answer(size_t thread)
{
	struct uffd_msg message;

	if (thread == 0)
		second_writer(handled, HALF);
	for (size_t done = 0; thread == 1 && done < HALF; done += 4 * PAGE) {
		MUST(read(fault_handler, &message, sizeof(message)) == sizeof(message));
		install_pages(message.arg.pagefault.address, 4 * PAGE);
	}
}

SCENARIO(userfaultfd_answers_faults)
{
	register_for_faults();
	run_threads(2, fault_or_answer);
	hold_gain("fault_or_answer", handled, LENGTH);
}
