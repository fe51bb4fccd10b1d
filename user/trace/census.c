#include "trace/census.h"

const char *const allocator_names[ALLOCATOR_COUNT] = {"glibc", "jemalloc", "pymalloc"};

struct census *census_create(void)
{
	struct census census = {.refusal = "",
				.groups = g_array_new(FALSE, FALSE, sizeof(struct census_group))};

	return g_memdup2(&census, sizeof(census));
}

void census_destroy(struct census *census)
{
	if (!census)
		return;
	g_array_unref(census->groups);
	g_clear_pointer(&census->texts, g_string_chunk_free);
	g_free(census);
}

const char *census_keep_text(struct census *census, const char *text)
{
	if (!census->texts)
		census->texts = g_string_chunk_new(1024);
	return g_string_chunk_insert_const(census->texts, text);
}

void census_add_group(struct census *census, struct census_group group)
{
	group = (struct census_group){group.type, census_clamp(group.block_size),
				      census_clamp(group.blocks), census_clamp(group.bytes)};
	if (census->groups->len < CENSUS_MAX_GROUPS)
		g_array_append_val(census->groups, group);
}

int64_t census_figure(const struct census *census, enum heap_figure figure)
{
	int64_t bytes = 0;

	for (enum allocator allocator = 0; allocator < ALLOCATOR_COUNT; allocator++)
		bytes += census->bytes[allocator][figure];
	return bytes;
}

int64_t census_resident(const struct census *census)
{
	return census_figure(census, HEAP_LIVE) + census_figure(census, HEAP_FREE) +
	       census_figure(census, HEAP_UNREAD);
}

int64_t census_outside(const struct census *census)
{
	return MAX(census->anonymous - census_resident(census), 0);
}

bool census_has_allocator(const struct census *census, enum allocator allocator)
{
	return census->bytes[allocator][HEAP_LIVE] || census->bytes[allocator][HEAP_FREE];
}
