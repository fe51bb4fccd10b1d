#include "report/page/picture.h"

#include <string.h>

#include "report/page/table.h"
#include "report/stacks/site_stacks.h"
#include "report/text/region_mode.h"
#include "trace/costs.h"

/* A region is shaded in slices, which shows where in it the pages are. */
#define MOST_SLICES 48
#define LEAST_SLICE_BYTES (512 << 10)
#define MOST_FILLERS 4
#define LIFE_STEPS 16 /* of trace_limits */
#define STILL_MAPPED UINT32_MAX

struct filler {
	int64_t bytes;
	uint32_t stack, node;
};

/* It has no padding, so that memcmp() tells whether a region changed. */
struct look {
	int64_t bytes[KIND_COUNT];
	struct filler fillers[MOST_FILLERS]; /* the largest first */
	uint8_t percent[MOST_SLICES];
};

struct sample {
	uint32_t stop;
	struct look look;
};

struct life {
	struct region region;
	uint32_t process, mapper;
	uint32_t born, died;
	uint64_t importance;
	GArray *samples;
};

struct picture {
	const struct trace *trace;
	struct replay *replay;
	const struct roster *roster;
	struct stack_tree *tree;
	GPtrArray *lives;
	GHashTable *mapped; /* a space's id to an array of its unended lives, by address */
	uint32_t sample_count;
	struct site_stacks *sites;
	/* Scratch for one region: bytes for each stack, and the stacks that have some. */
	int64_t *filled;
	GArray *fillers;
};

static void life_destroy(void *data)
{
	struct life *life = data;

	g_array_unref(life->samples);
	g_free(life);
}

struct picture *picture_create(struct trace *trace, struct replay *replay,
			       const struct roster *roster, struct stack_tree *tree)
{
	struct picture *picture = g_new(struct picture, 1);

	*picture = (struct picture){
		.trace = trace,
		.replay = replay,
		.roster = roster,
		.tree = tree,
		.sites = site_stacks_create(trace),
		.lives = g_ptr_array_new_with_free_func(life_destroy),
		.mapped =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
		.filled = g_new0(int64_t, trace_stack_limit(trace)),
		.fillers = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	return picture;
}

void picture_destroy(struct picture *picture)
{
	if (!picture)
		return;
	g_ptr_array_unref(picture->lives);
	g_hash_table_unref(picture->mapped);
	site_stacks_destroy(picture->sites);
	g_free(picture->filled);
	g_array_unref(picture->fillers);
	g_free(picture);
}

static unsigned slice_count(const struct region *region)
{
	return CLAMP((region->end - region->start) / LEAST_SLICE_BYTES, 1, MOST_SLICES);
}

static void add_to_slices(uint64_t *slices, const struct region *region, const struct holding *run)
{
	uint64_t size = (region->end - region->start - 1) / slice_count(region) + 1;

	for (uint64_t at = run->start - region->start, end = run->end - region->start; at < end;) {
		uint64_t within = MIN(end - at, size - at % size);

		slices[at / size] += within;
		at += within;
	}
}

/* Moves the largest of the scratch sums into the look, and clears them all. */
static void choose_fillers(struct picture *picture, const char *comm, struct look *look)
{
	for (guint i = 0; i < picture->fillers->len; i++) {
		uint32_t stack = g_array_index(picture->fillers, uint32_t, i);
		struct filler filler = {picture->filled[stack], stack, 0};

		for (struct filler *place = look->fillers; place < look->fillers + MOST_FILLERS;
		     place++) {
			struct filler displaced = *place;

			if (filler.bytes > displaced.bytes) {
				*place = filler;
				filler = displaced;
			}
		}
		picture->filled[stack] = 0;
	}
	g_array_set_size(picture->fillers, 0);
	for (unsigned i = 0; i < MOST_FILLERS && look->fillers[i].bytes; i++)
		look->fillers[i].node =
			stack_tree_node(picture->tree, comm, look->fillers[i].stack, NULL);
}

/* Returns the number of runs. */
static uint64_t measure(struct picture *picture, const struct space *space,
			const struct region *region, struct look *look)
{
	uint64_t slices[MOST_SLICES] = {0}, runs = 0;
	double slice_bytes = (double)(region->end - region->start) / slice_count(region);
	struct holding run = {.end = region->start};

	for (; replay_next_pages(picture->replay, space, run.end, region->end, &run); runs++) {
		uint32_t stack = site_stack(picture->sites, run.owner.stack);

		look->bytes[run.owner.kind] += run.bytes;
		add_to_slices(slices, region, &run);
		if (!picture->filled[stack])
			g_array_append_val(picture->fillers, stack);
		picture->filled[stack] += run.bytes;
	}
	for (unsigned i = 0; i < slice_count(region); i++)
		if (slices[i])
			look->percent[i] = CLAMP(100 * (double)slices[i] / slice_bytes, 1, 100);
	choose_fillers(picture, space->identity->comm, look);
	return runs;
}

static int64_t resident_bytes(const struct look *look)
{
	return look->bytes[KIND_ANON] + look->bytes[KIND_FILE] + look->bytes[KIND_SHMEM];
}

static void add_sample(struct picture *picture, struct life *life, const struct sample *sample)
{
	const GArray *samples = life->samples;
	/* An untouched reservation counts for something too. */
	uint64_t importance =
		resident_bytes(&sample->look) + (life->region.end - life->region.start) / 64;

	if (samples->len && !memcmp(&g_array_index(samples, struct sample, samples->len - 1).look,
				    &sample->look, sizeof(sample->look)))
		return;
	g_array_append_vals(life->samples, sample, 1);
	life->importance = MAX(life->importance, importance);
	picture->sample_count++;
}

static struct life *begin_life(struct picture *picture, const struct space *space,
			       const struct region *region, uint32_t process, uint32_t stop)
{
	struct life *life = g_new(struct life, 1);

	*life = (struct life){
		.region = *region,
		.process = process,
		.mapper =
			stack_tree_node(picture->tree, space->identity->comm, region->stack, NULL),
		.born = stop,
		.died = STILL_MAPPED,
		.samples = g_array_new(FALSE, FALSE, sizeof(struct sample)),
	};
	g_ptr_array_add(picture->lives, life);
	replay_charge(picture->replay,
		      LIFE_STEPS + text_steps(region_name(picture->trace, region)));
	return life;
}

static bool goes_on_as(const struct life *life, const struct region *region, uint32_t process)
{
	const struct region *old = &life->region;

	return life->process == process && old->start == region->start && old->end == region->end &&
	       old->time == region->time && old->flags == region->flags &&
	       old->label == region->label;
}

void picture_end_space(struct picture *picture, uint32_t space, uint32_t stop)
{
	const GPtrArray *lives = g_hash_table_lookup(picture->mapped, GUINT_TO_POINTER(space));

	for (guint i = 0; lives && i < lives->len; i++)
		if (lives->pdata[i])
			((struct life *)lives->pdata[i])->died = stop;
	g_hash_table_remove(picture->mapped, GUINT_TO_POINTER(space));
}

/* Takes the region's life out of `before`, whose entries below `*next` were looked at already. */
static struct life *take_life(GPtrArray *before, guint *next, const struct region *region,
			      uint32_t process)
{
	for (; before && *next < before->len; ++*next) {
		const struct life *life = before->pdata[*next];

		if (life->region.start > region->start)
			break;
		if (goes_on_as(life, region, process))
			return g_steal_pointer(&before->pdata[(*next)++]);
	}
	return NULL;
}

static bool overlaps(const struct region_map *ranges, const struct region *region)
{
	const struct region *range = ranges ? region_map_next(ranges, region->start) : NULL;

	return range && range->start < region->end;
}

uint64_t picture_sample(struct picture *picture, const struct space *space,
			const struct region_map *changed, uint32_t stop)
{
	uint32_t process = roster_index(picture->roster, space->identity->process);
	GPtrArray *before = g_hash_table_lookup(picture->mapped, GUINT_TO_POINTER(space->id));
	uint64_t visited = region_map_count(space->regions);
	GPtrArray *now;
	guint next = 0;

	if (process == picture->roster->listed->len)
		return 0;
	now = g_ptr_array_new();
	for (const struct region *region = region_map_next(space->regions, 0); region;
	     region = region_map_next(space->regions, region->end)) {
		struct life *life = take_life(before, &next, region, process);

		if (!life)
			life = begin_life(picture, space, region, process, stop);
		if (!life->samples->len || overlaps(changed, region)) {
			struct sample sample = {.stop = stop};

			visited += measure(picture, space, region, &sample.look);
			add_sample(picture, life, &sample);
		}
		g_ptr_array_add(now, life);
	}
	picture_end_space(picture, space->id, stop);
	g_hash_table_insert(picture->mapped, GUINT_TO_POINTER(space->id), now);
	return visited;
}

uint32_t picture_region_count(const struct picture *picture)
{
	return picture->lives->len;
}

uint32_t picture_sample_count(const struct picture *picture)
{
	return picture->sample_count;
}

struct tables {
	struct pruned_tree *pruned;
	struct table regions, samples, slices, fillers;
	uint32_t sample_count;
};

static void pack_sample(struct tables *tables, uint32_t region, unsigned slices,
			const struct sample *sample)
{
	const struct look *look = &sample->look;
	enum page_kind main_kind = KIND_ANON;

	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		if (look->bytes[kind] > look->bytes[main_kind])
			main_kind = kind;
	TABLE_ADD(&tables->samples, region, sample->stop, main_kind,
		  resident_bytes(look) / PAGE_BYTES);
	for (unsigned i = 0; i < slices; i++)
		TABLE_ADD(&tables->slices, look->percent[i]);
	for (unsigned i = 0; i < MOST_FILLERS && look->fillers[i].bytes; i++)
		TABLE_ADD(&tables->fillers, tables->sample_count,
			  pruned_tree_node(tables->pruned, look->fillers[i].node),
			  look->fillers[i].bytes / PAGE_BYTES);
	tables->sample_count++;
}

static void pack_life(struct tables *tables, const struct trace *trace, const struct life *life,
		      uint32_t stops)
{
	const struct region *region = &life->region;

	TABLE_ADD(&tables->regions, life->process, region->start / PAGE_BYTES,
		  (region->end - region->start) / PAGE_BYTES, life->born, MIN(life->died, stops),
		  region->time, pruned_tree_name(tables->pruned, region_name(trace, region)),
		  pruned_tree_name(tables->pruned, region_mode(region->flags).text),
		  pruned_tree_node(tables->pruned, life->mapper), slice_count(region));
}

static int more_important_first(const void *one, const void *other)
{
	uint64_t a = (*(struct life *const *)one)->importance;
	uint64_t b = (*(struct life *const *)other)->importance;

	return (a < b) - (a > b);
}

void picture_write(const struct picture *picture, uint32_t count, uint32_t stops,
		   struct pruned_tree *pruned, struct json *json)
{
	struct tables tables = {.pruned = pruned};

	if (count < picture->lives->len)
		g_ptr_array_sort(picture->lives, more_important_first);
	for (uint32_t i = 0; i < count; i++) {
		const struct life *life = picture->lives->pdata[i];

		pack_life(&tables, picture->trace, life, stops);
		for (guint j = 0; j < life->samples->len; j++)
			pack_sample(&tables, i, slice_count(&life->region),
				    &g_array_index(life->samples, struct sample, j));
	}
	table_finish(&tables.regions, json, "regions");
	table_finish(&tables.samples, json, "samples");
	table_finish(&tables.slices, json, "slices");
	table_finish(&tables.fillers, json, "fillers");
}
