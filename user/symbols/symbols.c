#include "symbols/symbols.h"

#include <libelf.h>

#include "symbols/context.h"

/* After the first, what is left gets names from symbol tables only. After the second, none. */
#define FINISH_PATIENCE (8 * G_TIME_SPAN_SECOND)
#define FINISH_LIMIT (12 * G_TIME_SPAN_SECOND)

struct symbols *symbols_create(const struct symbols_sink *sink, bool debuginfod)
{
	struct symbols *symbols = g_new(struct symbols, 1);

	elf_version(EV_CURRENT);
	symbols->sink = *sink;
	symbols->namer = namer_create(debuginfod);
	symbols->roots = root_set_create();
	symbols->modules = module_set_create(&symbols->sink, symbols->roots, symbols->namer);
	symbols->jits = jit_set_create(&symbols->sink, symbols->roots);
	return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
	/* A namer that is stuck in a file system still has the use of its module. */
	if (!symbols || !namer_destroy(symbols->namer))
		return;
	jit_set_destroy(symbols->jits);
	module_set_destroy(symbols->modules);
	root_set_destroy(symbols->roots);
	g_free(symbols);
}

bool symbols_poll(struct symbols *symbols)
{
	jit_set_poll(symbols->jits);
	return module_set_poll(symbols->modules);
}

void symbols_finish(struct symbols *symbols)
{
	int64_t start = g_get_monotonic_time();

	jit_set_finish(symbols->jits);
	namer_hurry_at(symbols->namer, start + FINISH_PATIENCE);
	while (module_set_poll(symbols->modules) && g_get_monotonic_time() < start + FINISH_LIMIT)
		namer_wait(symbols->namer, start + FINISH_LIMIT);
	namer_hurry_at(symbols->namer, G_MAXINT64);
}
