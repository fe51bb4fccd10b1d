#include "symbols/symbols.h"

#include <libelf.h>

#include "symbols/context.h"
#include "symbols/files/descriptors.h"
#include "symbols/files/remote.h"

/* After the first, what is left gets names from symbol tables only. After the second, none. */
#define FINISH_DWARF_LIMIT (8 * G_TIME_SPAN_SECOND)
#define FINISH_LIMIT (12 * G_TIME_SPAN_SECOND)
#define LEAST_DESCRIPTORS 12

struct symbols *symbols_create(bool debuginfod, uint64_t memory)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	elf_version(EV_CURRENT);
	remote_start();
	symbols->namer = namer_create(debuginfod, memory);
	return symbols;
}

/* Three eighths stay free, for the files that are open for a moment and for the recorder. */
bool symbols_begin(struct symbols *symbols, const struct symbols_sink *sink)
{
	unsigned left = descriptors_left(), eighth = left / 8;

	symbols->sink = *sink;
	root_set_init(&symbols->roots, 2 * eighth);
	symbols->modules =
		module_set_create(&symbols->sink, &symbols->roots, symbols->namer, 2 * eighth);
	symbols->jits = (struct jit_set){sink->writer, &symbols->roots, .descriptors = eighth};
	return left >= LEAST_DESCRIPTORS;
}

void symbols_destroy(struct symbols *symbols)
{
	/* A namer that is stuck in a file system still has the use of its module. */
	if (!symbols || !namer_destroy(symbols->namer))
		return;
	module_set_destroy(symbols->modules);
	remote_stop();
	g_free(symbols);
}

bool symbols_poll(struct symbols *symbols)
{
	jit_set_poll(&symbols->jits);
	return module_set_poll(symbols->modules);
}

void symbols_forget(struct symbols *symbols)
{
	jit_set_forget(&symbols->jits);
}

void symbols_finish(struct symbols *symbols)
{
	int64_t start = g_get_monotonic_time();

	jit_set_finish(&symbols->jits);
	namer_skip_dwarf_from(symbols->namer, start + FINISH_DWARF_LIMIT);
	while (module_set_poll(symbols->modules) && g_get_monotonic_time() < start + FINISH_LIMIT)
		namer_wait(symbols->namer, start + FINISH_LIMIT);
	namer_skip_dwarf_from(symbols->namer, G_MAXINT64);
}
