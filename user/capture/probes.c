#include "capture/probes.h"

#include <errno.h>
#include <unistd.h>

#include "capture/census_worker.h"
#include "symbols/files/symbol_source.h"

#define GLIBC (1 << ALLOCATOR_GLIBC)
#define JEMALLOC (1 << ALLOCATOR_JEMALLOC)
#define PYMALLOC (1 << ALLOCATOR_PYMALLOC)

/* Each takes a request from the program, and passes it on to no other of these. */
static const struct function {
	const char *name;
	unsigned allocators;
	union probe_cookie cookie;
} functions[] = {
	{"malloc", GLIBC | JEMALLOC, {{0}}},
	{"calloc", GLIBC | JEMALLOC, {{.size_argument = 1, .has_count = true}}},
	{"realloc", GLIBC, {{.size_argument = 1, .needs_block = true}}},
	{"realloc", JEMALLOC, {{.size_argument = 1}}},
	{"aligned_alloc", GLIBC | JEMALLOC, {{.size_argument = 1}}},
	{"posix_memalign", GLIBC | JEMALLOC, {{.size_argument = 2}}},
	{"mallocx", JEMALLOC, {{0}}},
	/* Redis adds these to its own copy. */
	{"malloc_with_usize", JEMALLOC, {{0}}},
	{"calloc_with_usize", JEMALLOC, {{.size_argument = 1, .has_count = true}}},
	{"realloc_with_usize", JEMALLOC, {{.size_argument = 1}}},
	{"_Znwm", JEMALLOC, {{0}}},
	{"_Znam", JEMALLOC, {{0}}},
	{"PyObject_Malloc", PYMALLOC, {{0}}},
	{"PyObject_Calloc", PYMALLOC, {{.size_argument = 1, .has_count = true}}},
	{"PyObject_Realloc", PYMALLOC, {{.size_argument = 1}}},
	{"PyMem_Malloc", PYMALLOC, {{0}}},
	{"PyMem_Calloc", PYMALLOC, {{.size_argument = 1, .has_count = true}}},
	{"PyMem_Realloc", PYMALLOC, {{.size_argument = 1}}},
};

/* A program with its own copy of jemalloc may leave the plain names to glibc. */
static const char *const jemalloc_prefixes[] = {"je_", "_rjem_"};

struct attachment {
	const struct probes *probes;
	struct tracer *tracer;
	pid_t thread; /* the probes are in its address space, for all who share that */
	enum allocator allocator;
	struct symbol_source symbols;
	GHashTable *offsets; /* that have a probe: two names may be one function */
	unsigned count;
	int failure;
};

bool probes_add_size(struct probes *probes, int64_t block_size)
{
	for (uint32_t i = 0; i < probes->census->group_count; i++) {
		const struct result_group *group = &probes->census->groups[i];
		struct probed_size size = {
			group->allocator,
			block_size + 1 - MIN(group->step, (uint64_t)block_size + 1), block_size};
		unsigned slot = 0;

		if (group->block_size != block_size)
			continue;
		while (slot < MAX_PROBED_SIZES && probes->sizes[slot].size &&
		       memcmp(&probes->sizes[slot], &size, sizeof(size)) != 0)
			slot++;
		if (slot == MAX_PROBED_SIZES)
			return false;
		probes->sizes[slot] = size;
	}
	return true;
}

static void attach_at(struct attachment *attachment, uint64_t offset, union probe_cookie cookie)
{
	if (!offset || !g_hash_table_add(attachment->offsets, GSIZE_TO_POINTER(offset)))
		return;
	cookie.allocator = attachment->allocator;
	if (tracer_attach_probe(attachment->tracer, attachment->thread, attachment->symbols.fd,
				offset, cookie))
		attachment->count++;
	else
		attachment->failure = errno;
}

static bool open_symbols(struct attachment *attachment, const char *prefix)
{
	struct symbol_source *symbols = &attachment->symbols;
	g_autofree char *name = g_strconcat(
		prefix, attachment->allocator == ALLOCATOR_PYMALLOC ? "PyMem_Malloc" : "malloc",
		NULL);

	return symbol_source_open(symbols, &symbols->layout->dynamic_symbols, name) ||
	       symbol_source_open(symbols, &symbols->layout->symbols, name);
}

static const char *find_prefix(struct attachment *attachment)
{
	for (size_t i = 0;
	     attachment->allocator == ALLOCATOR_JEMALLOC && i < G_N_ELEMENTS(jemalloc_prefixes);
	     i++)
		if (open_symbols(attachment, jemalloc_prefixes[i]))
			return jemalloc_prefixes[i];
	return open_symbols(attachment, "") ? "" : NULL;
}

static void attach_by_name(struct attachment *attachment)
{
	const char *prefix = find_prefix(attachment);

	for (size_t i = 0; prefix && i < G_N_ELEMENTS(functions); i++) {
		g_autofree char *name = g_strconcat(prefix, functions[i].name, NULL);
		Elf64_Sym symbol;

		if (functions[i].allocators & 1 << attachment->allocator &&
		    symbol_source_find(&attachment->symbols, name, &symbol) &&
		    ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
			attach_at(
				attachment,
				elf_layout_part(attachment->symbols.layout, symbol.st_value).offset,
				functions[i].cookie);
	}
	symbol_source_close(&attachment->symbols);
}

static void attach_to_allocator(struct attachment *attachment)
{
	const struct allocator_code *code =
		&attachment->probes->census->code[attachment->allocator];
	int fd = census_open_mapped(attachment->probes->process, code->start, code->end, false);
	struct elf_layout layout;

	if (fd < 0)
		return;
	elf_layout_read(&layout, fd);
	attachment->symbols = (struct symbol_source){.fd = fd, .layout = &layout};
	g_hash_table_remove_all(attachment->offsets);
	attach_by_name(attachment);
	attachment->symbols.layout = NULL;
	close(fd);
}

static bool is_probed(const struct probes *probes, enum allocator allocator)
{
	for (unsigned i = 0; i < MAX_PROBED_SIZES; i++)
		if (probes->sizes[i].size && probes->sizes[i].allocator == allocator)
			return true;
	return false;
}

bool probes_attach(struct probes *probes, struct tracer *tracer, GError **error)
{
	g_autoptr(GHashTable) offsets = g_hash_table_new(NULL, NULL);
	struct attachment attachment = {probes, tracer, census_live_thread(probes->process),
					.offsets = offsets};

	if (!attachment.thread)
		return recorder_fail(error, "cannot probe the allocator: the process has exited.");
	probes->duration = tracer_time(tracer);
	for (; attachment.allocator < ALLOCATOR_COUNT; attachment.allocator++)
		if (is_probed(probes, attachment.allocator))
			attach_to_allocator(&attachment);
	if (attachment.failure)
		return recorder_fail(error, "cannot probe the allocator: %s.",
				     g_strerror(attachment.failure));
	return attachment.count ||
	       recorder_fail(error, "cannot probe the allocator: its functions have no symbols, as "
				    "in a static program that is stripped.");
}

void probes_detach(struct probes *probes, struct tracer *tracer)
{
	probes->calls = tracer_detach_probes(tracer);
	probes->duration = tracer_time(tracer) - probes->duration;
}
