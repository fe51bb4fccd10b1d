/* jemalloc 5: its radix tree leads from each page to the record of the extent that holds it. */
#include <string.h>

#include "heap/census/walk.h"

#define LEVEL_ENTRIES (UINT64_C(1) << 18)
#define LEVEL_BYTES (LEVEL_ENTRIES * sizeof(uint64_t))
#define LEAF_SPAN (LEVEL_ENTRIES * PAGE_BYTES)
#define LEAF_ALIGNMENT 64
/* A leaf's entry has the size class above the record's address, and flags below it. */
#define ENTRY_CLASS_SHIFT 48
#define ENTRY_RECORD ((UINT64_C(1) << ENTRY_CLASS_SHIFT) - 64)
#define ENTRY_IS_SLAB 1

#define RECORD_IS_SLAB (1 << 12)
#define CLASS_BITS 8
#define FREE_COUNT_BITS 10
#define SLAB_REGIONS 512
#define LARGEST_SLAB (64 << 10)
#define LARGEST_CLASS 160
#define MOST_TRIED 512
#define MOST_ATTEMPTS 3

enum { STATE_ACTIVE };

/* edata_t, or before 5.3 extent_t. */
struct record {
	uint64_t bits;
	uint64_t address; /* a large block starts at a random line of its first page */
	uint64_t size;	  /* with a serial number below the page's bits */
	uint64_t links[5];
	uint64_t free_regions[SLAB_REGIONS / 64];
};

/* What depends on the version, and on --with-lg-quantum, which Redis's own copy sets. */
static const struct format {
	unsigned state_shift, class_shift, quantum;
} formats[] = {{17, 20, 16}, {17, 20, 8}, {16, 18, 16}, {16, 18, 8}};

struct jemalloc {
	struct walk *walk;
	const struct image *image;
	uint64_t root;
	uint64_t leaf, leaf_page; /* the one being walked, and the address that it starts with */
	const struct format *format;
	uint64_t padding; /* of a large extent: a page, unless it was built otherwise */
	unsigned tried, fits[G_N_ELEMENTS(formats)];
	uint64_t counted_to;
	memory_visitor *visit_entry;
};

static uint64_t extent_start(const struct record *record)
{
	return record->address - record->address % PAGE_BYTES;
}

static uint64_t extent_size(const struct record *record)
{
	return record->size - record->size % PAGE_BYTES;
}

static unsigned field(const struct record *record, unsigned shift, unsigned bits)
{
	return record->bits >> shift & ((1U << bits) - 1);
}

static unsigned class_of(const struct format *format, const struct record *record)
{
	return field(record, format->class_shift, CLASS_BITS);
}

/* After 8, four classes a quantum apart, and then four for each doubling. 0 for no class. */
static uint64_t class_size(const struct format *format, unsigned class)
{
	unsigned index = class - (format->quantum > 8);

	if (!class)
		return 8;
	if (class > LARGEST_CLASS)
		return 0;
	if (index < 4)
		return (uint64_t)(index + 1) * format->quantum;
	return (uint64_t)(index % 4 + 5) * format->quantum << (index / 4 - 1);
}

static struct block_shape shape_of(const struct format *format, unsigned class, uint64_t most)
{
	uint64_t size = MIN(class_size(format, class), most);
	uint64_t smaller = class ? class_size(format, class - 1) : 0;

	return (struct block_shape){size, 0, size - MIN(smaller, size)};
}

/* Of the slab, or 0 if the record is none in that format. */
static unsigned region_count(const struct format *format, const struct record *record)
{
	uint64_t size = class_size(format, class_of(format, record)), slab = extent_size(record);

	return size && slab <= LARGEST_SLAB && slab % size == 0 && slab / size <= SLAB_REGIONS
		       ? slab / size
		       : 0;
}

static bool is_free(const struct record *record, unsigned region)
{
	return record->free_regions[region / 64] >> region % 64 & 1;
}

static bool fits_slab(const struct format *format, const struct record *record, uint64_t entry)
{
	unsigned regions = region_count(format, record), free = 0;

	for (unsigned region = 0; region < regions; region++)
		free += is_free(record, region);
	return regions && class_of(format, record) == entry >> ENTRY_CLASS_SHIFT &&
	       free == field(record, format->class_shift + CLASS_BITS, FREE_COUNT_BITS);
}

static bool read_record(const struct jemalloc *jemalloc, uint64_t entry, struct record *record)
{
	const struct walk *walk = jemalloc->walk;

	return memory_read(walk->memory, entry & ENTRY_RECORD, record, sizeof(*record)) &&
	       extent_size(record) && extent_size(record) <= 2 * walk->layout->writable;
}

static uint64_t page_of_entry(const struct jemalloc *jemalloc, uint64_t address)
{
	return jemalloc->leaf_page + (address - jemalloc->leaf) / sizeof(uint64_t) * PAGE_BYTES;
}

/* A leaf's first entry names an extent whose address fits its place. That gives the root's. */
static bool judge_first_entry(void *context, uint64_t address, const uint64_t *words)
{
	struct jemalloc *jemalloc = context;
	struct record record;

	jemalloc->leaf_page = 0;
	if (layout_is_anonymous(jemalloc->walk->layout, words[0] & ENTRY_RECORD) &&
	    read_record(jemalloc, words[0], &record) &&
	    extent_start(&record) % LEAF_SPAN == page_of_entry(jemalloc, address) &&
	    layout_is_anonymous(jemalloc->walk->layout, record.address))
		jemalloc->root = record.address / LEAF_SPAN + 1;
	return true;
}

static bool find_root(void *context, uint64_t address, const uint64_t *words)
{
	struct jemalloc *jemalloc = context;
	const struct walk *walk = jemalloc->walk;

	jemalloc->leaf = words[0];
	jemalloc->root = 0;
	if (words[0] % LEAF_ALIGNMENT || !layout_is_anonymous(walk->layout, words[0]) ||
	    !layout_is_anonymous(walk->layout, words[0] + LEVEL_BYTES - 1))
		return false;
	memory_search(walk->memory, words[0], words[0] + LEVEL_BYTES, judge_first_entry, jemalloc);
	if (!jemalloc->root)
		return false;
	jemalloc->root = address - (jemalloc->root - 1) * sizeof(uint64_t);
	return jemalloc->root >= jemalloc->image->data &&
	       jemalloc->root + LEVEL_BYTES <= jemalloc->image->data_end;
}

static bool visit_leaf(void *context, uint64_t address, const uint64_t *words)
{
	struct jemalloc *jemalloc = context;

	jemalloc->leaf = words[0];
	jemalloc->leaf_page = (address - jemalloc->root) / sizeof(uint64_t) * LEAF_SPAN;
	return memory_search(jemalloc->walk->memory, words[0], words[0] + LEVEL_BYTES,
			     jemalloc->visit_entry, jemalloc);
}

static void visit_entries(struct jemalloc *jemalloc, memory_visitor *visit)
{
	jemalloc->visit_entry = visit;
	memory_search(jemalloc->walk->memory, jemalloc->root, jemalloc->root + LEVEL_BYTES,
		      visit_leaf, jemalloc);
}

static bool try_formats(void *context, uint64_t address G_GNUC_UNUSED, const uint64_t *words)
{
	struct jemalloc *jemalloc = context;
	struct record record;

	if (!(words[0] & ENTRY_IS_SLAB) || !read_record(jemalloc, words[0], &record))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		jemalloc->fits[i] += fits_slab(&formats[i], &record, words[0]);
	return ++jemalloc->tried == MOST_TRIED;
}

/* It is the one by which most slabs add up. The others were changing. */
static bool choose_format(struct jemalloc *jemalloc)
{
	size_t best = 0;

	visit_entries(jemalloc, try_formats);
	for (size_t i = 1; i < G_N_ELEMENTS(formats); i++)
		best = jemalloc->fits[i] > jemalloc->fits[best] ? i : best;
	jemalloc->format = &formats[best];
	return jemalloc->fits[best] > jemalloc->tried / 2;
}

/* A page in swap gives no type. Returns the block's resident bytes. */
static int64_t count_block(struct walk *walk, uint64_t address, const struct block_shape *shape,
			   size_t ahead)
{
	static const uint64_t unknown[TYPE_WORDS];
	const uint64_t *words =
		memory_view(walk->memory, address, MIN(shape->size, sizeof(unknown)), ahead);

	return walk_block(walk, address, shape, words ?: unknown, 1);
}

static void count_slab(const struct jemalloc *jemalloc, const struct record *record)
{
	const struct format *format = jemalloc->format;
	struct block_shape shape = shape_of(format, class_of(format, record), UINT64_MAX);
	unsigned regions = region_count(format, record);
	uint64_t at = extent_start(record);

	for (unsigned region = 0; region < regions; region++, at += shape.size) {
		if (is_free(record, region))
			walk_range(jemalloc->walk, HEAP_FREE, at, at + shape.size);
		else
			count_block(jemalloc->walk, at, &shape, MEMORY_WINDOW);
	}
}

/* From 5.3.1 on, a large block has whole pages instead of its class's size. */
static void count_large(struct jemalloc *jemalloc, const struct record *record)
{
	uint64_t start = extent_start(record), size = extent_size(record);
	unsigned class = class_of(jemalloc->format, record);
	struct block_shape shape;
	int64_t live;

	if (record->address != start || class_size(jemalloc->format, class) == size - PAGE_BYTES)
		jemalloc->padding = PAGE_BYTES;
	shape = shape_of(jemalloc->format, class, size - jemalloc->padding);
	live = count_block(jemalloc->walk, record->address, &shape, 0);
	walk_add(jemalloc->walk, HEAP_FREE,
		 memory_resident(jemalloc->walk->memory, start, start + size) - live);
}

/* False if the record makes no sense, as one may while it changes. */
static bool count_extent(struct jemalloc *jemalloc, const struct record *record)
{
	const struct format *format = jemalloc->format;
	uint64_t start = extent_start(record), end = start + extent_size(record);

	if (field(record, format->state_shift, format->class_shift - format->state_shift) !=
	    STATE_ACTIVE) {
		start = MAX(start, jemalloc->counted_to);
		walk_range(jemalloc->walk, HEAP_FREE, start, end);
		walk_range(jemalloc->walk, HEAP_RETURNABLE, start, end);
	} else if (start < jemalloc->counted_to) {
		return true; /* it has grown over extents that were counted */
	} else if (record->bits & RECORD_IS_SLAB && region_count(format, record)) {
		count_slab(jemalloc, record);
	} else if (!(record->bits & RECORD_IS_SLAB) && end - start > PAGE_BYTES &&
		   class_size(format, class_of(format, record)) &&
		   record->address % sizeof(uint64_t) == 0) {
		count_large(jemalloc, record);
	} else {
		return false;
	}
	jemalloc->counted_to = end;
	return true;
}

/* An extent has an entry for its first page and one for its last; a slab has one for each. */
static bool count_entry(void *context, uint64_t address, const uint64_t *words)
{
	struct jemalloc *jemalloc = context;
	uint64_t page = page_of_entry(jemalloc, address), entry = words[0];
	struct record record;

	if (page < jemalloc->counted_to)
		return false;
	for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		if (!(entry & ENTRY_RECORD))
			return false;
		if (read_record(jemalloc, entry, &record) &&
		    page - extent_start(&record) < extent_size(&record) &&
		    count_extent(jemalloc, &record))
			return walk_is_excessive(jemalloc->walk);
		entry = memory_word(jemalloc->walk->memory, address);
	}
	walk_range(jemalloc->walk, HEAP_UNREAD, page, page + PAGE_BYTES);
	return false;
}

/* The root is a large array among the zeroed data. Several libraries may each have a copy. */
bool jemalloc_walk(struct walk *walk)
{
	const int64_t *live = &walk->result->bytes[ALLOCATOR_JEMALLOC][HEAP_LIVE];
	int64_t most = 0;

	for (guint i = 0; i < walk->layout->images->len; i++) {
		struct jemalloc jemalloc = {.walk = walk, .image = walk->layout->images->pdata[i]};
		int64_t before = *live;

		if (jemalloc.image->data_end - jemalloc.image->data < LEVEL_BYTES ||
		    !memory_search(walk->memory, jemalloc.image->data, jemalloc.image->data_end,
				   find_root, &jemalloc))
			continue;
		if (!choose_format(&jemalloc))
			return walk_does_not_add_up(walk);
		visit_entries(&jemalloc, count_entry);
		if (*live - before > most)
			walk_note_code(walk, jemalloc.image);
		most = MAX(most, *live - before);
	}
	return true;
}
