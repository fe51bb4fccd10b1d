#include "query/heap/parts.h"

#include "containers/interner.h"
#include "query/stacks/frames.h"
#include "trace/interpreters.h"

#define HEAP(name) name, "[" name "]" FIRST_TOUCHED_BY

const struct part_definition parts[PART_COUNT] = {
	[PART_STACK] = {.functions = NAMES("pthread_create", "__pthread_create", "allocate_stack")},
	[PART_COPIES] = {.label = "[copy-on-write]" FIRST_TOUCHED_BY},
	[PART_FREE] = {.label = "[free in heap]"},
	[PART_MALLOC] = {HEAP("malloc heap"),
			 NAMES("__libc_malloc", "__libc_calloc", "__libc_realloc", "__GI___libc_",
			       "_int_malloc", "_int_realloc", "sysmalloc", "alloc_new_heap"),
			 .advice = "Call malloc_trim(0) after freeing much, or with many threads "
				   "set MALLOC_ARENA_MAX=2."},
	[PART_JEMALLOC] =
		{HEAP("jemalloc heap"), NAMES("je_", "_rjem_", "duckdb_je_"), NAMES("libjemalloc"),
		 "Shorten its decay: MALLOC_CONF=background_thread:true,dirty_decay_ms:1000."},
	[PART_TCMALLOC] = {HEAP("tcmalloc heap"), NAMES("tcmalloc::", "TCMalloc_"),
			   NAMES("libtcmalloc"),
			   "Have it release sooner: TCMALLOC_RELEASE_RATE=10."},
	[PART_MIMALLOC] = {HEAP("mimalloc heap"), NAMES("mi_os_", "_mi_", "mi_unix_mmap"),
			   NAMES("libmimalloc"),
			   "Have it release sooner: MIMALLOC_PURGE_DELAY=0, or mi_collect(true)."},
	[PART_PYMALLOC] = {HEAP("Python heap"),
			   .advice = "Python keeps an arena while one object in it lives: build "
				     "what lasts apart from temporaries, or in a child process."},
	[PART_POSSIBLE_HEAP] = {HEAP("possible heap")},
	[PART_PYTHON] = {HEAP("Python heap"), NAMES("_PyObject_Arena", "_PyMem_Arena"),
			 NAMES("python", "libpython")},
	[PART_GO] = {HEAP("Go heap"),
		     NAMES("runtime.sysM", "runtime.sysAlloc", "runtime.sysReserve"),
		     .advice = "go tool pprof http://localhost:6060/debug/pprof/heap  # with "
			       "net/http/pprof"},
	[PART_V8] = {HEAP("V8 heap"), NAMES("v8::base::"),
		     .advice = "NODE_OPTIONS=--heapsnapshot-signal=SIGUSR2 CMD  # then kill -USR2"},
	[PART_JVM] = {HEAP("JVM heap"), .modules = NAMES("libjvm.so"),
		      .advice = "jcmd PID GC.class_histogram"},
	[PART_OTHER_RUNTIME] = {HEAP("runtime's heap"), NAMES("zend_mm_", "GC_unix_"),
				NAMES("libruby", "php", "libphp", "libcoreclr", "libgc.so",
				      "beam.smp"),
				"# the runtime's own heap profiler"},
};

/* A stripped C library, and a stripped allocator that replaces it, still name these. */
static const char *const malloc_functions[] = {
	"malloc",	 "calloc",   "realloc", "posix_memalign",
	"aligned_alloc", "memalign", "valloc",	NULL};

/* What only passes a mapping on to the kernel. */
static const char *const system_modules[] = {"libc.so", "libc-",      "libc.musl",
					     "ld-musl", "libpthread", NULL};
static const char *const system_functions[] = {
	"mmap", "__mmap", "__GI___mmap", "x_cgo_mmap", "runtime.mmap", "runtime.callCgoMmap", NULL};

struct mapper {
	enum part part;
	bool is_nameless; /* so it could be any allocator */
	bool is_unknown;  /* its stack ends before any code of the program's */
};

struct part_finder {
	const struct trace *trace;
	Interner *mappers; /* by stack */
};

struct part_finder *part_finder_create(const struct trace *trace)
{
	struct part_finder finder = {trace,
				     interner_create(sizeof(uint32_t), sizeof(struct mapper))};

	return g_memdup2(&finder, sizeof(finder));
}

void part_finder_destroy(struct part_finder *finder)
{
	if (finder)
		interner_destroy(finder->mappers);
	g_free(finder);
}

static bool is_frame_of(const struct frame *frame, enum part part)
{
	return (parts[part].functions && starts_with_any(frame->name, parts[part].functions)) ||
	       (parts[part].modules &&
		starts_with_any(base_name(frame->module), parts[part].modules));
}

static enum part part_of_frame(const struct frame *frame)
{
	/* Python has a copy of its own. */
	if (is_frame_of(frame, PART_MIMALLOC) && is_frame_of(frame, PART_PYTHON))
		return PART_PYTHON;
	for (enum part part = 0; part < PART_COUNT; part++)
		if (is_frame_of(frame, part))
			return part;
	return g_strv_contains(malloc_functions, frame->name) ? PART_MALLOC : PART_OTHER;
}

/* glibc's libc.so is only a script for the linker. */
static bool is_musl(const char *path)
{
	return starts_with_any(base_name(path), NAMES("ld-musl", "libc.musl")) ||
	       g_str_equal(base_name(path), "libc.so");
}

bool space_has_musl(const struct trace *trace, const struct space *space)
{
	for (const struct region *region = region_map_next(space->regions, 0); region;
	     region = region_map_next(space->regions, region->end))
		if (region->flags & REGION_EXEC && is_musl(region_name(trace, region)))
			return true;
	return false;
}

/* musl's malloc leaves no frame with a name. Of the rest that maps, dlopen() takes the most. */
static bool is_in_musl_malloc(const struct frame *frame, bool callee_is)
{
	if (!is_musl(frame->module))
		return callee_is;
	return !frame->has_symbol || (callee_is && !g_str_equal(frame->name, "dlopen"));
}

/*
 * The first code outside the C library decides, with all that is inlined there: a runtime further
 * out may only have called a library that maps. An allocator is recognised at any distance.
 */
static struct mapper judge_mapper(const struct trace *trace, uint32_t stack)
{
	g_autoptr(GArray) frames = frames_of(trace, stack, NULL);
	const struct frame *first = NULL;
	bool is_malloc = false;

	for (guint i = frames->len; i--;) {
		const struct frame *frame = &g_array_index(frames, struct frame, i);
		enum part part = part_of_frame(frame);

		if (frame->language)
			continue;
		if (!first && !starts_with_any(base_name(frame->module), system_modules) &&
		    !starts_with_any(frame->name, system_functions))
			first = frame;
		if (!first)
			is_malloc = is_in_musl_malloc(frame, is_malloc);
		else if (is_malloc && first->kind != FRAME_LABEL)
			return (struct mapper){.part = PART_MALLOC};
		if (part &&
		    (part_is_allocator(part) || !first || first->location == frame->location))
			return (struct mapper){.part = part};
	}
	return (struct mapper){PART_OTHER, !first || !first->has_symbol,
			       !first || first->kind == FRAME_LABEL};
}

static enum part part_of_region(struct part_finder *finder, const struct region *region)
{
	struct mapper *mapper;
	bool is_new;

	if (region->flags & (REGION_STACK | REGION_GROWS_DOWN))
		return PART_STACK;
	if (region->file || region->flags & REGION_EXEC || region->stack == STACK_EXEC)
		return PART_OTHER;
	mapper = interner_get(finder->mappers, &region->stack, &is_new);
	if (is_new)
		*mapper = judge_mapper(finder->trace, region->stack);
	if (mapper->part || !mapper->is_nameless)
		return mapper->part;
	if (region->flags & REGION_HEAP)
		return PART_MALLOC;
	/* Allocators reserve without commitment, which little else does. */
	return mapper->is_unknown || region->flags & REGION_NO_RESERVE ? PART_POSSIBLE_HEAP
								       : PART_OTHER;
}

enum part part_at(struct part_finder *finder, const struct space *space,
		  const struct region *region, uint64_t address, uint64_t *end)
{
	enum part part = part_of_region(finder, region);
	const struct region *range = space->heap && !part_is_allocator(part)
					     ? region_map_next(space->heap->ranges, address)
					     : NULL;

	/* Python maps other things too, such as the stacks of its frames. */
	if (part == PART_PYTHON && space->heap && space->heap->lists_arenas)
		part = PART_OTHER;
	if (!range)
		return part;
	*end = MIN(*end, range->start > address ? range->start : range->end);
	if (range->start > address)
		return part;
	if (!range->flags)
		return PART_MALLOC;
	return range->flags == HOOK_ON ? PART_PYMALLOC : PART_PYTHON;
}
