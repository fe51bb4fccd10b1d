#include "heap/census/walk.h"

#include <string.h>

#include "containers/interner.h"

/* Only a heap of tens of gigabytes in blocks that all differ, or a hostile one, has more. */
#define MAX_GROUPS (1 << 16)
#define PROGRESS_STEP (16 << 20)
/* What a process may gain while it is read. */
#define MOST_GROWTH (INT64_C(256) << 20)

struct group_key {
	uint64_t size;
	uint32_t type, allocator;
};

struct counted_group {
	struct group_key key;
	uint64_t step;
	int64_t blocks, bytes;
};

void walk_begin(struct walk *walk, const struct memory_source *source,
		const struct census_progress *progress, struct census_result *result)
{
	memset(walk, 0, sizeof(*walk));
	memset(result, 0, sizeof(*result));
	walk->memory = memory_create(source);
	walk->layout = memory_layout(walk->memory);
	walk->types = types_create(walk->memory);
	walk->result = result;
	walk->groups = interner_create(sizeof(struct group_key), sizeof(struct counted_group));
	walk->progress = progress;
	result->anonymous = walk->layout->anonymous;
	result->swapped = walk->layout->swapped;
}

void walk_end(struct walk *walk)
{
	interner_destroy(walk->groups);
	types_destroy(walk->types);
	memory_destroy(walk->memory);
}

static struct counted_group *find_group(struct walk *walk, struct group_key key)
{
	struct counted_group **recent = &walk->recent[(key.size / 8 + key.type * 67) % GROUP_CACHE];

	if (*recent && !memcmp(&(*recent)->key, &key, sizeof(key)))
		return *recent;
	if (interner_count(walk->groups) == MAX_GROUPS)
		return NULL;
	*recent = interner_get(walk->groups, &key, NULL);
	(*recent)->key = key;
	return *recent;
}

void walk_add(struct walk *walk, enum heap_figure figure, int64_t bytes)
{
	walk->result->bytes[walk->allocator][figure] += bytes;
	if (figure > HEAP_UNREAD)
		return;
	walk->counted += bytes;
	if (walk->counted < walk->progress_due)
		return;
	walk->progress_due = walk->counted + PROGRESS_STEP;
	walk->progress->report(walk->progress->context, walk->counted, walk->layout->anonymous);
}

void walk_range(struct walk *walk, enum heap_figure figure, uint64_t start, uint64_t end)
{
	walk_add(walk, figure, memory_resident(walk->memory, start, end));
}

int64_t walk_block(struct walk *walk, uint64_t address, const struct block_shape *shape,
		   const uint64_t words[TYPE_WORDS], int count)
{
	int64_t resident =
		memory_resident(walk->memory, address - shape->header, address + shape->size);
	int64_t header = MIN(resident, shape->header),
		*figures = walk->result->bytes[walk->allocator];
	struct counted_group *group = find_group(
		walk, (struct group_key){shape->size, types_find(walk->types, words, shape->size),
					 walk->allocator});

	walk_add(walk, HEAP_LIVE, count * resident);
	figures[HEAP_HEADERS] += count * header;
	figures[HEAP_ALLOCATED] += count * (int64_t)(shape->header + shape->size);
	if (group) {
		group->step = shape->step;
		group->blocks += count;
		group->bytes += count * (resident - header);
	}
	return resident;
}

void walk_pages(struct walk *walk, page_visitor *visit, void *context)
{
	uint64_t at = 0;

	for (guint i = 0; i < walk->layout->mappings->len; i++) {
		const struct mapping *mapping = layout_mapping(walk->layout, i);

		if (mapping->image || mapping->is_special || !mapping->has_pages)
			continue;
		for (at = MAX(at, mapping->start); at < mapping->end;) {
			at = memory_next_resident(walk->memory, at, mapping->end);
			if (at < mapping->end)
				at += visit(context, at) ?: PAGE_BYTES;
		}
	}
}

void walk_note_code(struct walk *walk, const struct image *image)
{
	walk->result->code[walk->allocator] = (struct allocator_code){image->start, image->end};
}

bool walk_is_excessive(const struct walk *walk)
{
	return walk->counted > 2 * walk->layout->anonymous + MOST_GROWTH ||
	       walk->result->bytes[walk->allocator][HEAP_ALLOCATED] >
		       2 * (int64_t)walk->layout->writable + MOST_GROWTH;
}

bool walk_refuse(struct walk *walk, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(walk->result->refusal, sizeof(walk->result->refusal), format, arguments);
	va_end(arguments);
	return false;
}

bool walk_does_not_add_up(struct walk *walk)
{
	walk->may_be_a_race = true;
	return walk_refuse(walk,
			   "its %s heap does not add up: it is corrupt, changes too fast, or is of "
			   "a version that rssblame does not know",
			   allocator_names[walk->allocator]);
}

static int larger_first(const void *left, const void *right)
{
	const struct counted_group *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void walk_list_groups(struct walk *walk)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new();
	struct census_result *result = walk->result;

	for (uint32_t id = 0; id < interner_count(walk->groups); id++) {
		struct counted_group *group = interner_value(walk->groups, id);

		if (group->blocks > 0)
			g_ptr_array_add(groups, group);
	}
	g_ptr_array_sort(groups, larger_first);
	result->group_count = MIN(groups->len, CENSUS_MAX_GROUPS);
	for (uint32_t i = 0; i < result->group_count; i++) {
		const struct counted_group *group = groups->pdata[i];
		struct result_group *listed = &result->groups[i];

		*listed = (struct result_group){.allocator = group->key.allocator,
						.block_size = (int64_t)group->key.size,
						.step = group->step,
						.blocks = group->blocks,
						.bytes = group->bytes};
		g_strlcpy(listed->type, types_name(walk->types, group->key.type),
			  sizeof(listed->type));
	}
}
