#include "heap/sampler/python_data.h"

#define METH_NOARGS 4
#define STATISTICS_METHOD "_debugmallocstats"

/* What the debug hooks pass each domain's calls on to. It starts out as the default allocators. */
struct debug_allocators {
	struct {
		uintptr_t letter;
		struct python_allocator allocator;
	} raw, memory, objects;
};

/* A PyMethodDef. */
struct method {
	uintptr_t name, function, flags, documentation;
};

struct search {
	const struct link_map *map;
	const ElfW(Phdr) * segments;
	int segment_count;
	uintptr_t *start, *end; /* of the data that is initialised, and stays writable */
};

static int find_segments(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;

	(void)size;
	search->segments = info->dlpi_phdr;
	search->segment_count = info->dlpi_phnum;
	return info->dlpi_name == search->map->l_name;
}

static const ElfW(Phdr) *
	segment_at(const struct search *search, uint32_t type, uintptr_t address, size_t size)
{
	for (int i = 0; i < search->segment_count; i++) {
		const ElfW(Phdr) *segment = &search->segments[i];
		uintptr_t offset = address - search->map->l_addr - segment->p_vaddr;

		if (segment->p_type == type && segment->p_flags & PF_R &&
		    offset < segment->p_filesz && size <= segment->p_filesz - offset)
			return segment;
	}
	return NULL;
}

/* `anchor` is some variable in it. */
static bool find_data(struct search *search, uintptr_t anchor)
{
	const ElfW(Phdr) *data = dl_iterate_phdr(find_segments, search)
					 ? segment_at(search, PT_LOAD, anchor, 1)
					 : NULL;

	if (!data || !(data->p_flags & PF_W))
		return false;

	uintptr_t start = data->p_vaddr, end = start + data->p_filesz;

	for (int i = 0; i < search->segment_count; i++) {
		const ElfW(Phdr) *segment = &search->segments[i];

		if (segment->p_type == PT_GNU_RELRO && segment->p_vaddr + segment->p_memsz > start)
			start = segment->p_vaddr + segment->p_memsz;
	}
	search->start = (uintptr_t *)(search->map->l_addr + start + -start % sizeof(uintptr_t));
	search->end = (uintptr_t *)(search->map->l_addr + end - end % sizeof(uintptr_t));
	return true;
}

#define EACH_IN_DATA(search, item)                                                                 \
	for ((item) = (void *)(search)->start; (void *)((item) + 1) <= (void *)(search)->end;      \
	     (item) = (void *)((uintptr_t *)(item) + 1))

static const struct debug_allocators *find_debug_allocators(const struct search *search)
{
	const struct debug_allocators *debug;

	EACH_IN_DATA(search, debug)
	if (debug->raw.letter == 'r' && debug->memory.letter == 'm' &&
	    debug->objects.letter == 'o' &&
	    segment_at(search, PT_LOAD, debug->objects.allocator.functions[PY_MALLOC], 1))
		return debug;
	return NULL;
}

static uintptr_t *find_statistics(const struct search *search)
{
	struct method *method;

	EACH_IN_DATA(search, method)
	if (method->flags == METH_NOARGS &&
	    segment_at(search, PT_LOAD, method->name, sizeof(STATISTICS_METHOD)) &&
	    same_name((const char *)method->name, STATISTICS_METHOD))
		return &method->function;
	return NULL;
}

static inline bool is_same(const struct python_allocator *one, const struct python_allocator *other)
{
	for (int function = 0; function < PY_FUNCTIONS; function++)
		if (one->functions[function] != other->functions[function])
			return false;
	return one->context == other->context;
}

enum python_hook python_data_search(const struct module *module, struct pymalloc *found,
				    uintptr_t **statistics)
{
	const ElfW(Sym) *anchor = module_function(module, "PyType_Type");
	struct search search = {.map = module->map};
	const struct debug_allocators *debug;
	struct python_allocator *place;

	if (!anchor || !find_data(&search, module_address(module, anchor)) ||
	    !(debug = find_debug_allocators(&search)) || !(*statistics = find_statistics(&search)))
		return HOOK_UNKNOWN_VERSION;
	/* mimalloc has other functions for each domain, and malloc the same for all three. */
	found->objects = debug->objects.allocator;
	if (!is_same(&found->objects, &debug->memory.allocator) ||
	    is_same(&found->objects, &debug->raw.allocator))
		return HOOK_NO_PYMALLOC;
	EACH_IN_DATA(&search, place)
	if (is_same(place, &found->objects) && found->place_count < MAX_PLACES)
		found->places[found->place_count++] = place;
	return HOOK_ON;
}
