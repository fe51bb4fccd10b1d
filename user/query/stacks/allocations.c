#include "query/stacks/allocations.h"

#include "containers/id_table.h"
#include "query/stacks/roles.h"

/* What is known of the calls below a path of functions from the root. */
enum {
	LISTED = 1 << 0,	/* an allocation that a block matches */
	LISTED_ITSELF = 1 << 1, /* the same, with only library code in between */
	UNLISTED = 1 << 2,
	MAPS_ITSELF = 1 << 3,
};

static const struct frame *frame_at(const GArray *frames, guint index)
{
	return &g_array_index(frames, struct frame, index);
}

static bool is_program_code(const struct frame *frame)
{
	return frame->origin || frame_role(frame) >= ROLE_WRAPPER;
}

static bool gives_memory(const char *name)
{
	static const char *const mappers[] = {"mmap", "mmap64", "mremap", "sbrk", "shmat", NULL};

	return is_allocator(name) || g_strv_contains(mappers, name);
}

/* How many frames lie outside the outermost one that gives memory; all, if none does. */
static guint count_callers(const GArray *frames)
{
	guint count = 0;

	while (count < frames->len &&
	       (frame_at(frames, count)->inlined || frame_at(frames, count)->language ||
		!gives_memory(frame_at(frames, count)->name)))
		count++;
	return count;
}

/* For each of the first `count` frames, the hash of the names up to it. The caller frees it. */
static GArray *hash_paths(const GArray *frames, guint count)
{
	GArray *hashes = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), count);
	uint64_t hash = 1;

	for (guint i = 0; i < count; i++) {
		hash = hash * UINT64_C(0x9e3779b97f4a7c15) + g_str_hash(frame_at(frames, i)->name);
		g_array_append_val(hashes, hash);
	}
	return hashes;
}

static unsigned facts_of(const struct allocations *allocations, uint64_t path)
{
	return GPOINTER_TO_UINT(id_table_get(allocations->paths, path));
}

static void add_allocation(struct allocations *allocations, const GArray *frames)
{
	guint count = count_callers(frames);
	g_autoptr(GArray) paths = hash_paths(frames, count);
	unsigned facts = UNLISTED | MAPS_ITSELF;

	if (count < frames->len && is_allocator(frame_at(frames, count)->name))
		facts = blocks_match_caller(allocations->blocks, frames, count)
				? LISTED | LISTED_ITSELF
				: UNLISTED;
	while (count--) {
		uint64_t path = g_array_index(paths, uint64_t, count);

		g_hash_table_insert(allocations->paths, id_key(path),
				    GUINT_TO_POINTER(facts | facts_of(allocations, path)));
		facts &= ~MAPS_ITSELF;
		if (is_program_code(frame_at(frames, count)))
			facts &= ~LISTED_ITSELF;
	}
}

void allocations_learn(struct allocations *allocations, const struct trace *trace)
{
	g_autofree bool *is_inside = stacks_inside(trace, gives_memory);

	for (uint32_t id = STACK_FIRST_FREE; id < trace_stack_limit(trace); id++) {
		if (is_inside[id] && !is_inside[trace_stack(trace, id).parent]) {
			g_autoptr(GArray) frames = frames_of(trace, id, NULL);

			add_allocation(allocations, frames);
		}
	}
}

/*
 * A touch belongs to the innermost of its callers that allocates. Either may happen in a helper,
 * as in memset(xmalloc()) or fill(malloc()), if all that the caller allocates is listed. With a
 * helper on both sides, nothing ties the two together.
 */
bool allocations_match(const struct allocations *allocations, const GArray *frames)
{
	guint count = count_callers(frames);
	g_autoptr(GArray) paths = NULL;
	bool is_in_helper = false;

	if (count < frames->len)
		return is_allocator(frame_at(frames, count)->name) &&
		       blocks_match_caller(allocations->blocks, frames, count);
	for (paths = hash_paths(frames, count); count; count--) {
		unsigned facts = facts_of(allocations, g_array_index(paths, uint64_t, count - 1));
		bool is_program = is_program_code(frame_at(frames, count - 1));

		if (!is_in_helper && !(facts & MAPS_ITSELF) &&
		    blocks_match_caller(allocations->blocks, frames, count))
			return true;
		if (facts & UNLISTED)
			return false;
		if (facts & LISTED)
			return facts & LISTED_ITSELF || (is_program && !is_in_helper);
		is_in_helper |= is_program;
	}
	return false;
}
