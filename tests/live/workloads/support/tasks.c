/* Processes and threads whose own start-up faults stay out of the sites under test. */
#include "workload.h"

#include <link.h>
#include <pthread.h>
#include <sys/rseq.h>
#include <sys/wait.h>

#define MAX_THREADS 16
#define WARM_STACK (32 * KIB)
#define THREAD_STACK (256 * KIB)

static int warm_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		for (uintptr_t page = start - start % PAGE; page < start + segment->p_memsz;
		     page += PAGE) {
			/* Part of a writable segment is read-only after relocation. */
			if (!(segment->p_flags & PF_W) ||
			    madvise((void *)page, PAGE, MADV_POPULATE_WRITE) != 0)
				read_pages((const char *)page, PAGE);
		}
	}
	return 0;
}

SITE void warm_stack(void)
{
	char below[WARM_STACK];

	write_pages(below, sizeof(below));
	*(volatile int *)&errno = 0;
	/* The kernel writes to the thread's rseq area whenever it has preempted it. */
	((volatile struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset))->rseq_cs = 0;
}

void warm_up(void)
{
	dl_iterate_phdr(warm_module, NULL);
	warm_stack();
}

void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

pid_t fork_warm(void)
{
	pid_t child = fork();

	MUST(child >= 0);
	/* The parent's pages are write-protected now, too. */
	warm_up();
	return child;
}

void reap(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0) == child && status == 0);
}

bool fork_and_wait(void)
{
	pid_t child = fork_warm();

	if (child)
		reap(child);
	return child == 0;
}

struct worker {
	pthread_t thread;
	pthread_barrier_t *start;
	void (*body)(size_t index);
	size_t index;
};

static void *run_worker(void *data)
{
	struct worker *worker = data;

	warm_stack();
	pthread_barrier_wait(worker->start);
	worker->body(worker->index);
	return NULL;
}

void run_threads(size_t count, void (*body)(size_t index))
{
	struct worker workers[MAX_THREADS];
	pthread_barrier_t start;
	pthread_attr_t attributes;

	MUST(count <= MAX_THREADS);
	pthread_barrier_init(&start, NULL, count);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	for (size_t i = 0; i < count; i++) {
		workers[i] = (struct worker){.start = &start, .body = body, .index = i};
		MUST(pthread_create(&workers[i].thread, &attributes, run_worker, &workers[i]) == 0);
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(workers[i].thread, NULL);
	pthread_attr_destroy(&attributes);
	pthread_barrier_destroy(&start);
}
