#include "ledger/sharers.h"

#include "containers/id_table.h"

/* The tags are counts. */
struct object {
	struct page_map *resident;
	struct page_map *with_swap; /* NULL while it would be the same */
	int64_t bytes;
};

struct sharers {
	GHashTable *objects;
	struct repeats repeats;
};

static void object_destroy(void *pointer)
{
	struct object *object = pointer;

	page_map_destroy(object->resident);
	page_map_destroy(object->with_swap);
	g_free(object);
}

struct sharers *sharers_create(void)
{
	return g_memdup2(&(struct sharers){.objects = id_table_create(object_destroy)},
			 sizeof(struct sharers));
}

void sharers_destroy(struct sharers *sharers)
{
	if (!sharers)
		return;
	g_hash_table_destroy(sharers->objects);
	g_free(sharers);
}

/* Returns by how much the repeats change. */
static int64_t count(struct page_map *counts, const struct object_range *pages, int sign)
{
	uint64_t start = pages->start;
	int64_t repeats = 0;

	for (struct page_run run; page_map_next(counts, start, pages->end, &run); start = run.end) {
		if (sign > 0)
			page_map_set(counts, start, run.start, 1);
		page_map_set(counts, run.start, run.end, run.tag + sign);
		repeats += sign > 0 || run.tag > 1 ? sign * (int64_t)(run.end - run.start) : 0;
	}
	if (sign > 0)
		page_map_set(counts, start, pages->end, 1);
	return repeats;
}

void sharers_add(struct sharers *sharers, const struct object_range *pages, bool is_swapped,
		 int sign)
{
	struct object *object = id_table_get(sharers->objects, pages->object);
	int64_t repeats = 0;

	if (!object) {
		object =
			g_memdup2(&(struct object){.resident = page_map_create()}, sizeof(*object));
		g_hash_table_insert(sharers->objects, id_key(pages->object), object);
	}
	if (is_swapped && !object->with_swap)
		object->with_swap = page_map_clone(object->resident);
	if (!is_swapped)
		repeats = count(object->resident, pages, sign);
	sharers->repeats.resident[pages->kind] += repeats;
	sharers->repeats.with_swap[pages->kind] +=
		object->with_swap ? count(object->with_swap, pages, sign) : repeats;
	object->bytes += sign * (int64_t)(pages->end - pages->start);
	if (!object->bytes)
		g_hash_table_remove(sharers->objects, id_key(pages->object));
}

void sharers_add_repeats(struct sharers *sharers, const struct repeats *bytes, int sign)
{
	repeats_add(&sharers->repeats, bytes, sign);
}

const struct repeats *sharers_repeats(const struct sharers *sharers)
{
	return &sharers->repeats;
}

bool sharers_next(const struct sharers *sharers, const struct object_range *pages,
		  enum measure measure, struct page_run *run)
{
	const struct object *object = id_table_get(sharers->objects, pages->object);

	return object &&
	       page_map_next(measure & MEASURE_SWAP && object->with_swap ? object->with_swap
									 : object->resident,
			     pages->start, pages->end, run);
}
