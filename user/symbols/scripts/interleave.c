#include "symbols/scripts/interleave.h"

#include "memo.h"
#include "symbols/scripts/language.h"

/* Above the ids of a trace, and below the special values of an event. */
#define KEPT_IDS (1U << 30)
/* A larger step between two frames is one to another stack. */
#define MAX_FRAME_BYTES (1U << 20)
#define MAX_LOOP_CALLS 4096

struct native_frame {
	uint32_t location : 31, runs_script : 1;
	uint32_t stack_pointer; /* its low half */
};

struct native_stack {
	uint32_t root, language, count;
	struct native_frame frames[]; /* innermost first */
};

struct interleaver {
	struct script_cache *cache;
	uint32_t last_id;
	GHashTable *loop_calls; /* of interpreters' loops: the caller's location, and the frame's
				   size */
	GArray *nodes;		/* of the stack being joined, innermost first */
};

struct interleaver *interleaver_create(struct script_cache *cache)
{
	struct interleaver interleaver = {
		cache, .loop_calls = g_hash_table_new(NULL, NULL),
		.nodes = g_array_new(FALSE, FALSE, sizeof(struct trace_stack))};

	return g_memdup2(&interleaver, sizeof(interleaver));
}

void interleaver_destroy(struct interleaver *interleaver)
{
	g_hash_table_unref(interleaver->loop_calls);
	g_array_unref(interleaver->nodes);
	g_free(interleaver);
}

/* A compiler moves the loop's rare cases far away. Its caller and its frame stay the same. */
static void find_loops(struct interleaver *interleaver, const struct interpreter *interpreter,
		       const struct unwound *unwound, struct native_stack *native)
{
	void *call = NULL;

	for (size_t i = native->count; i--;) {
		bool is_inside = unwound->addresses[i] - interpreter->loop < interpreter->loop_size;

		if (i + 1 < native->count)
			call = GSIZE_TO_POINTER(
				(unwound->stack_pointers[i + 1] - unwound->stack_pointers[i])
					<< 32 |
				unwound->locations[i + 1]);
		if (g_hash_table_size(interleaver->loop_calls) == MAX_LOOP_CALLS)
			g_hash_table_remove_all(interleaver->loop_calls);
		if (is_inside && call)
			g_hash_table_add(interleaver->loop_calls, call);
		native->frames[i] = (struct native_frame){
			unwound->locations[i],
			is_inside || g_hash_table_contains(interleaver->loop_calls, call),
			unwound->stack_pointers[i]};
	}
}

uint32_t interleaver_keep(struct interleaver *interleaver, const struct interpreter *interpreter,
			  uint32_t root, const struct unwound *unwound)
{
	uint64_t hash = memo_mix(root, unwound->count << 32);
	struct native_stack *native;
	const uint32_t *known;
	uint32_t *id;

	for (size_t i = 0; i < unwound->count; i++)
		hash = memo_mix(hash + unwound->stack_pointers[i], unwound->locations[i]);
	/* One from the last round would be gone before the memo forgets it. */
	known = g_hash_table_lookup(interleaver->cache->current[KIND_NATIVE_ID],
				    GSIZE_TO_POINTER(hash));
	if (known)
		return *known;
	id = script_cache_add(interleaver->cache, KIND_NATIVE_ID, hash, sizeof(*id));
	*id = KEPT_IDS + ++interleaver->last_id % KEPT_IDS;
	native = script_cache_add(interleaver->cache, KIND_NATIVE_STACK, *id,
				  sizeof(*native) + unwound->count * sizeof(*native->frames));
	*native = (struct native_stack){root, interpreter->language, unwound->count};
	find_loops(interleaver, interpreter, unwound, native);
	return *id;
}

bool is_kept_stack(uint32_t id)
{
	return id / KEPT_IDS == 1;
}

/* From `first` outwards; the count if there is none. */
static size_t next_loop(const struct native_stack *native, size_t first)
{
	while (first < native->count && !native->frames[first].runs_script)
		first++;
	return MIN(first, native->count);
}

/* The native frame that runs the script frames up to this entry, which may be null. */
static size_t frame_of_entry(const struct native_stack *native, size_t first,
			     const struct script_stack_frame *entry)
{
	for (size_t i = first; entry && entry->native_address && i + 1 < native->count; i++) {
		uint32_t low = native->frames[i].stack_pointer;
		uint32_t size = native->frames[i + 1].stack_pointer - low;

		if ((uint32_t)entry->native_address - low < size && size < MAX_FRAME_BYTES)
			return i;
	}
	return next_loop(native, first);
}

static void add_native_frames(struct interleaver *interleaver, const struct native_stack *native,
			      size_t *next, size_t end)
{
	for (; *next < end; ++*next)
		g_array_append_vals(
			interleaver->nodes,
			&(struct trace_stack){.location = native->frames[*next].location}, 1);
}

static void add_script_frame(struct interleaver *interleaver, const struct native_stack *native,
			     const struct script_stack_frame *frame)
{
	const struct language *language = language_of(native->language);
	struct trace_stack node = {.location = frame->location};
	GArray *nodes = interleaver->nodes;

	if (!node.location)
		node.label = trace_write_string(interleaver->cache->sink->writer,
						frame->code == CODE_DEEPER ? language->deeper
									   : language->unread);
	if (node.location || !nodes->len ||
	    g_array_index(nodes, struct trace_stack, nodes->len - 1).label != node.label)
		g_array_append_val(nodes, node);
}

static void interleave(struct interleaver *interleaver, const struct native_stack *native,
		       const struct script_stack *script)
{
	const struct script_stack_frame *frame = script->frames, *end = frame + script->count;
	/* A loop that is the leaf may not have taken up its frame yet. */
	size_t next = 0, first = 0, innermost = next_loop(native, script->count > 0);

	do {
		const struct script_stack_frame *entry = frame;
		size_t runner;

		while (entry < end && (entry->location || entry->code != CODE_ENTRY))
			entry++;
		runner = frame < end ? frame_of_entry(native, first, entry < end ? entry : NULL)
				     : native->count;
		if (!first && innermost < runner) {
			add_native_frames(interleaver, native, &next, innermost);
			add_script_frame(interleaver, native,
					 &(struct script_stack_frame){.code = CODE_UNREAD});
		}
		add_native_frames(interleaver, native, &next, runner);
		for (; frame < entry; frame++)
			add_script_frame(interleaver, native, frame);
		frame += frame < end;
		first = runner + 1;
	} while (frame < end);
	add_native_frames(interleaver, native, &next, native->count);
}

uint32_t interleaver_join(struct interleaver *interleaver, uint32_t id, uint64_t script_key)
{
	static const struct script_stack no_frames;
	struct script_cache *cache = interleaver->cache;
	uint64_t key = memo_mix(memo_mix(0, script_key), id);
	const uint32_t *known = script_cache_find(cache, KIND_JOINED_STACK, key);
	const struct native_stack *native;
	const struct script_stack *script;

	if (known)
		return *known;
	native = script_cache_find(cache, KIND_NATIVE_STACK, id);
	script = script_cache_find(cache, KIND_SCRIPT_STACK, script_key);
	if (!native)
		return STACK_LOST;
	g_array_set_size(interleaver->nodes, 0);
	interleave(interleaver, native, script ? script : &no_frames);
	id = native->root;
	for (guint i = interleaver->nodes->len; i-- && id != STACK_LOST;) {
		struct trace_stack *node =
			&g_array_index(interleaver->nodes, struct trace_stack, i);

		node->parent = id;
		id = trace_write_stack(cache->sink->writer, node);
	}
	*(uint32_t *)script_cache_add(cache, KIND_JOINED_STACK, key, sizeof(id)) = id;
	return id;
}
