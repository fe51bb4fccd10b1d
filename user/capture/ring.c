#include "capture/ring.h"

#include <errno.h>
#include <glib.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/mman.h>

#include "arch.h"
#include "control.h"

/* The kernel's layout: our position, its position, and the data twice over, so no record wraps. */
enum { PAGE = 1 << PAGE_SHIFT, CONSUMER_PAGE = 0, PRODUCER_PAGE = PAGE, DATA_PAGES = 2 * PAGE };

/* From any record's page on, it holds the largest record. */
#define WINDOW_BYTES ((size_t)2 * MAX_STACK_SIZE)
#define RECORD_ALIGNMENT 8

struct ring {
	int fd, failure;
	size_t size;
	unsigned long *consumer, *producer;
	unsigned long produced; /* as last seen */
	unsigned long next;	/* the position after the record in hand */
	const char *window;
	size_t window_start, window_size;
};

static void *map_part(const struct ring *ring, size_t offset, size_t size, int protection)
{
	void *part = mmap(NULL, size, protection, MAP_SHARED, ring->fd, (off_t)offset);

	return part == MAP_FAILED ? NULL : part;
}

static void unmap_part(const void *part, size_t size)
{
	if (part)
		munmap((void *)part, size);
}

/* The bytes at an offset in the data, moving the window there if it does not hold them all. */
static const char *reach(struct ring *ring, size_t offset, size_t size)
{
	if (offset < ring->window_start || offset + size > ring->window_start + ring->window_size) {
		unmap_part(ring->window, ring->window_size);
		ring->window_start = offset - offset % PAGE;
		ring->window_size = MIN(WINDOW_BYTES, 2 * ring->size - ring->window_start);
		ring->window = map_part(ring, DATA_PAGES + ring->window_start, ring->window_size,
					PROT_READ);
	}
	if (ring->window)
		return ring->window + (offset - ring->window_start);
	ring->failure = ring->failure ? ring->failure : errno;
	return NULL;
}

struct ring *ring_create(int fd, size_t size)
{
	struct ring *ring = g_new0(struct ring, 1);

	ring->fd = fd;
	ring->size = size;
	ring->consumer = map_part(ring, CONSUMER_PAGE, PAGE, PROT_READ | PROT_WRITE);
	ring->producer = map_part(ring, PRODUCER_PAGE, PAGE, PROT_READ);
	if (!ring->consumer || !ring->producer || !reach(ring, 0, 1))
		g_clear_pointer(&ring, ring_destroy);
	return ring;
}

void ring_destroy(struct ring *ring)
{
	if (!ring)
		return;
	unmap_part(ring->window, ring->window_size);
	unmap_part(ring->producer, PAGE);
	unmap_part(ring->consumer, PAGE);
	g_free(ring);
}

const void *ring_first_page(const struct ring *ring)
{
	return ring->consumer;
}

const void *ring_peek(struct ring *ring, size_t *size)
{
	/* The producer's cache line is contended, so look only when we have caught up with it. */
	while (ring->next < ring->produced ||
	       ring->next < (ring->produced = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE))) {
		size_t offset = ring->next & (ring->size - 1);
		const char *record = reach(ring, offset, BPF_RINGBUF_HDR_SZ);
		uint32_t header = record ? __atomic_load_n((uint32_t *)record, __ATOMIC_ACQUIRE)
					 : BPF_RINGBUF_BUSY_BIT;

		if (header & BPF_RINGBUF_BUSY_BIT)
			break;
		*size = header & ~BPF_RINGBUF_DISCARD_BIT;
		ring->next += BPF_RINGBUF_HDR_SZ +
			      (*size + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
		if (!(header & BPF_RINGBUF_DISCARD_BIT))
			return reach(ring, offset + BPF_RINGBUF_HDR_SZ, *size);
		ring_release(ring);
	}
	return NULL;
}

void ring_release(struct ring *ring)
{
	__atomic_store_n(ring->consumer, ring->next, __ATOMIC_RELEASE);
}

int ring_failure(const struct ring *ring)
{
	return ring->failure;
}
