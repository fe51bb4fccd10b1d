/* The table of origins. One that no page has is freed, so that a long `top` does not grow. */
#include "ledger/origins.h"

#include "containers/id_table.h"

static guint hash_origin(const void *key)
{
	const struct origin *origin = key;

	return id_hash(origin->object) ^ id_hash(origin->shift + origin->is_copy);
}

static gboolean origins_equal(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct origin, tag));
}

struct sharing *sharing_create(void)
{
	struct sharing sharing = {
		.origins = g_hash_table_new_full(hash_origin, origins_equal, g_free, NULL),
		.by_tag = g_ptr_array_new(),
		.free_tags = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.sharers = sharers_create(),
		.copies = sharers_create(),
	};

	g_ptr_array_add(sharing.by_tag, NULL);
	return g_memdup2(&sharing, sizeof(sharing));
}

void sharing_destroy(struct sharing *sharing)
{
	if (!sharing)
		return;
	g_hash_table_destroy(sharing->origins);
	g_ptr_array_unref(sharing->by_tag);
	g_array_unref(sharing->free_tags);
	sharers_destroy(sharing->sharers);
	sharers_destroy(sharing->copies);
	g_free(sharing);
}

void origins_count_references(struct space_sharing *space, uint64_t start, uint64_t end, int sign)
{
	for (struct origin_run run = {.end = start}; next_origin(space, run.end, end, &run);) {
		run.origin->bytes += sign * (int64_t)(run.end - run.start);
		if (run.origin->bytes)
			continue;
		g_array_append_val(space->sharing->free_tags, run.origin->tag);
		g_hash_table_remove(space->sharing->origins, run.origin);
	}
}

void origins_forget(struct space_sharing *space, uint64_t start, uint64_t end)
{
	origins_count_references(space, start, end, -1);
	page_map_set(space->origins, start, end, 0);
}

void origins_set(struct space_sharing *space, uint64_t start, uint64_t end, struct origin key)
{
	struct sharing *sharing = space->sharing;
	GArray *free_tags = sharing->free_tags;
	struct origin *origin;

	origins_count_references(space, start, end, -1);
	origin = g_hash_table_lookup(sharing->origins, &key);
	if (!origin) {
		key.bytes = 0;
		key.tag = free_tags->len ? g_array_index(free_tags, uint32_t, --free_tags->len)
					 : sharing->by_tag->len;
		origin = g_memdup2(&key, sizeof(key));
		g_ptr_array_set_size(sharing->by_tag, (gint)MAX(sharing->by_tag->len, key.tag + 1));
		sharing->by_tag->pdata[key.tag] = origin;
		g_hash_table_add(sharing->origins, origin);
	}
	origin->bytes += (int64_t)(end - start);
	page_map_set(space->origins, start, end, origin->tag);
}
