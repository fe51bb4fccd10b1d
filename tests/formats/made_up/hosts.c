/* Traces of every process of a machine. */
#include "traces.h"

#define SECOND (1000 * MILLISECOND)
#define MIB (1048576 / PAGE_BYTES)

static struct process start_with(uint32_t pid, const char *comm, uint64_t pages)
{
	struct process process = start(NULL, pid, comm);

	fill(&process, STACK_BEFORE_TRACING, 0, pages);
	return process;
}

/* Twenty minutes, whose figures the tests know: see HOST in harness.py. */
void host(void)
{
	uint32_t entry = call(STACK_NONE, "main", "app.c", 1);
	uint32_t insert = call(entry, "Table<std::pair<long, std::string> >::insert", "db.cc", 2);
	uint32_t queue = below(entry, trace_write_location(writer, module, 0x500));
	uint32_t serve = call(entry, "serve", "pool.c", 4),
		 keep = call(entry, "keep", "cache.c", 5);
	struct process database = start_with(100, "database", 2048 * MIB);
	struct process mailer = start_with(101, "mailer", 4 * MIB);
	struct process cache = start_with(102, "cache", MIB);
	struct process pool = start_with(103, "pool", 1), worker = start(&pool, 1000, "pool");

	fill(&worker, STACK_BEFORE_TRACING, 1, 40 * MIB);
	for (unsigned i = 0; i < 8; i++) {
		g_autofree char *name = g_strdup_printf("idle%u", i);

		start_with(200 + i, name, MIB);
	}
	trace_write_change(writer, &(struct change){.type = CHANGE_READY});
	for (uint64_t step = 0; step < 128; step++) {
		now = (step + 1) * 9 * SECOND;
		fill(&database, insert, 2048 * MIB + 32 * step, 32);
		fill(&mailer, queue, 4 * MIB + 8 * step, 8);
		if (step < 24)
			fill(&cache, keep, MIB + 128 * step, 128);
		if (step % 16 != 8)
			continue;
		leave(&worker, 0);
		worker = start(&pool, 1001 + step, "pool");
		fill(&worker, serve, 1, 40 * MIB);
	}
	now = 1200 * SECOND;
}

/* One program leaks 4 MiB in a deep stack, while 50,000 others run in turn and take a page each. */
void crowded_host(void)
{
	uint32_t leak = STACK_NONE, work = call(STACK_NONE, "work", "app.c", 2);
	struct process app = start_with(100, "app", 1);

	for (unsigned depth = 0; depth < 100; depth++)
		leak = call(leak, "leak", "app.c", 1);
	trace_write_change(writer, &(struct change){.type = CHANGE_READY});
	for (unsigned i = 0; i < 50000; i++) {
		g_autofree char *name = g_strdup_printf("job%u", i);
		struct process job = start(NULL, 101 + i, name);

		fill(&job, work, 0, 1);
		if (i % 48 == 0 && i / 48 < 1024)
			fill(&app, leak, 1 + i / 48, 1);
		if (i % 100)
			leave(&job, 0);
	}
}

/* A service that rises, with markup in its name, its title and its call site. */
void hostile_host(void)
{
	uint32_t stack = call(STACK_NONE, MARKUP "\033\xff", "app.c", 1);
	struct process app = start_with(100, "'$(x)<img src=x onerror=alert(1)>]]>", 1);
	struct process titled = start_with(101, "titled", 1);

	emit(&titled,
	     (struct change){CHANGE_TITLE, .title = {text("a: <img src=x></script>\033\xff")}});
	trace_write_change(writer, &(struct change){.type = CHANGE_READY});
	for (uint64_t page = 1; page < 8192; page += 64, now += 30 * MILLISECOND)
		fill(&app, stack, page, 64);
}
