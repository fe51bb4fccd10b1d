#include "report/census/json.h"

#include "report/census/words.h"

#define MOST_STACKS 20

static const char *const figure_keys[HEAP_FIGURES] = {
	[HEAP_LIVE] = "live_bytes",
	[HEAP_FREE] = "free_bytes",
	[HEAP_UNREAD] = "unread_bytes",
	[HEAP_HEADERS] = "header_bytes",
	[HEAP_RETURNABLE] = "returnable_bytes",
	[HEAP_CACHED] = "cached_bytes",
	[HEAP_ALLOCATED] = "allocated_bytes",
};

static void write_callers(struct json *json, const struct heap_callers *callers, int64_t block_size)
{
	unsigned written = 0;

	json_begin_array(json, "callers");
	for (guint i = 0; i < callers->callers->len && written < MOST_STACKS; i++) {
		const struct caller *caller = &g_array_index(callers->callers, struct caller, i);
		g_autoptr(GArray) frames = NULL;
		g_autoptr(GString) text = NULL;

		if (caller->block_size != block_size)
			continue;
		frames = frames_of(callers->trace, caller->stack, NULL);
		text = g_string_new(NULL);
		render_json_frames(text, frames);
		json_begin_object(json, NULL);
		json_int(json, "calls", caller->calls);
		json_int(json, "call_site", frames_call_site(frames));
		json_ready(json, "frames", text->str);
		json_end_object(json);
		written++;
	}
	json_end_array(json);
}

static void write_groups(struct json *json, const struct heap_contents *contents,
			 const struct heap_callers *callers, unsigned top)
{
	int64_t omitted = census_figure(contents->last, HEAP_LIVE) -
			  census_figure(contents->last, HEAP_HEADERS);

	json_begin_array(json, "groups");
	for (guint i = 0; i < MIN(contents->groups->len, top ?: G_MAXUINT); i++) {
		const struct heap_group *group = heap_group_at(contents->groups, i);

		json_begin_object(json, NULL);
		json_string(json, "type", *group->type ? group->type : NULL);
		json_int(json, "block_size", group->block_size);
		json_int(json, "blocks", group->blocks);
		json_int(json, "bytes", group->bytes);
		if (contents->count > 1) {
			json_int(json, "grown_blocks", group->grown_blocks);
			json_int(json, "grown_bytes", group->grown_bytes);
		}
		if (callers_cover(callers, group->block_size))
			write_callers(json, callers, group->block_size);
		json_end_object(json);
		omitted -= group->bytes;
	}
	json_end_array(json);
	json_int(json, "omitted_bytes", omitted);
}

static void write_allocators(struct json *json, const struct census *census)
{
	json_begin_object(json, "allocators");
	for (enum allocator allocator = 0; allocator < ALLOCATOR_COUNT; allocator++) {
		if (!census_has_allocator(census, allocator))
			continue;
		json_begin_object(json, allocator_names[allocator]);
		for (enum heap_figure figure = 0; figure < HEAP_FIGURES; figure++)
			json_int(json, figure_keys[figure], census->bytes[allocator][figure]);
		json_end_object(json);
	}
	json_end_object(json);
}

/* Into the object that is open. `callers` may be NULL, and `top` 0 for all groups. */
static void write_census(struct json *json, const struct heap_contents *contents,
			 const struct heap_callers *callers, unsigned top)
{
	const struct census *census = contents->last;
	g_autofree char *allocators = census_allocators(census);

	json_string(json, "allocator", allocators);
	json_string(json, "verdict", trend_verdict(contents->verdict));
	json_int(json, "resident_bytes", census_resident(census));
	for (enum heap_figure figure = 0; figure < HEAP_FIGURES; figure++)
		json_int(json, figure_keys[figure], census_figure(census, figure));
	json_int(json, "outside_bytes", census_outside(census));
	json_int(json, "swap_bytes", census->swapped);
	json_seconds(json, "read_seconds", census->duration);
	if (contents->count > 1) {
		json_seconds(json, "seconds", census->time - contents->first->time);
		json_int(json, "grown_bytes", heap_grown(contents, HEAP_LIVE));
	}
	if (callers) {
		json_seconds(json, "probe_seconds", callers->duration);
		json_int(json, "probed_calls", (int64_t)callers->calls);
	}
	write_allocators(json, census);
	write_groups(json, contents, callers, top);
}

void heap_answer_write_json(const struct heap_answer *answer, FILE *out)
{
	struct json json = {.out = out};

	json_begin_object(&json, NULL);
	json_int(&json, "version", JSON_VERSION);
	json_int(&json, "pid", answer->pid);
	json_string(&json, "comm", answer->comm);
	write_census(&json, answer->contents, answer->callers, answer->top);
	json_end_object(&json);
}

void censuses_write_json(struct json *json, const GArray *heaps, unsigned top)
{
	json_begin_array(json, "censuses");
	for (guint i = 0; i < heaps->len; i++) {
		const struct process_heap *heap = process_heap_at(heaps, i);

		json_begin_object(json, NULL);
		json_process(json, heap->identity->process);
		json_string(json, "comm", heap->identity->comm);
		json_string(json, "refusal", heap->contents ? NULL : heap->refusal);
		if (heap->contents) {
			json_seconds(json, "time", heap->contents->last->time);
			write_census(json, heap->contents, NULL, top);
		}
		json_end_object(json);
	}
	json_end_array(json);
}
