/* What heap samplers report, and what their tables hold. Any process can make up either. */
#include "containers/id_table.h"
#include "resolve/handlers.h"

/* Of one space: 256 GiB at the default mean. Past that its holders are not known. */
#define MAX_BLOCKS (1 << 21)

static enum sampling sampling_of(const struct tracked_space *space)
{
	return space->state->heap ? space->state->heap->sampling : SAMPLING_NONE;
}

void emit_sampling(struct tracked_space *space, uint64_t sampling, uint64_t mean)
{
	bool has_mean = sampling <= SAMPLING_LOST && mean && mean <= SAMPLER_MAX_MEAN;

	if (sampling && sampling < SAMPLING_COUNT && (has_mean || sampling != SAMPLING_ON))
		space_emit(space, &(struct change){.type = CHANGE_SAMPLING,
						   .sampler = {sampling, has_mean ? mean : 0}});
}

static void emit_block(struct tracked_space *space, struct change *change)
{
	const struct sampled_heap *heap = space->state->heap;

	if (sampling_of(space) == SAMPLING_FULL || !block_is_possible(change))
		return;
	if (heap && heap->count >= MAX_BLOCKS)
		emit_sampling(space, SAMPLING_FULL, 0);
	else
		space_emit(space, change);
}

/* Only whole pages: an arena that came from malloc shares its outermost ones. */
static void emit_arena(struct tracked_space *space, uint64_t address, uint64_t size, uint64_t hook)
{
	uint64_t start = address + -address % PAGE_BYTES, end = address + size;

	if (hook && hook < HOOK_COUNT && !(address >> 56 || size >> 32))
		space_emit(space, &(struct change){.type = CHANGE_ARENA,
						   .flags = hook,
						   .start = start,
						   .end = MAX(start, end - end % PAGE_BYTES)});
}

void handle_sample(struct tracked_thread *thread, const struct sample_event *event, uint32_t stack)
{
	const __u64 *values = event->values;
	struct change change = {
		.stack = stack, .tid = thread->tid, .block = {values[0], values[1]}};

	switch (event->head.cause) {
	case SAMPLER_STATE:
		emit_sampling(thread->space, values[0], values[1]);
		return;
	case SAMPLER_REFUSAL:
		thread->process->refusal = values[0] > SAMPLING_FULL ? values[0] : SAMPLING_NONE;
		return;
	case SAMPLER_ARENA:
		emit_arena(thread->space, values[0], values[1], values[2]);
		return;
	case SAMPLER_BLOCK:
		change.type = CHANGE_BLOCK;
		change.block.slack = values[2] - MIN(values[1], values[2]);
		break;
	case SAMPLER_BEGIN:
		change.type = CHANGE_BLOCK_BEGIN;
		break;
	case SAMPLER_FREE:
		change = (struct change){.type = CHANGE_BLOCK_FREE, .block.address = values[0]};
		break;
	default:
		return;
	}
	emit_block(thread->space, &change);
}

void want_listing(struct tracked_space *space)
{
	if (space->sampler.state)
		g_hash_table_add(space->resolver->to_list, space);
}

void note_lost_samples(struct tracked_space *space)
{
	if (sampling_of(space) == SAMPLING_FULL)
		return;
	if (sampling_of(space) != SAMPLING_LOST)
		emit_sampling(space, SAMPLING_LOST,
			      space->state->heap ? space->state->heap->mean : 0);
	want_listing(space);
}

void resolver_note_sampler(struct resolver *resolver, uint32_t number, uint64_t state, bool is_late)
{
	struct tracked_space *space = find_tracked_space(resolver, number);

	if (!space || space->sampler.state)
		return;
	space->sampler.state = state;
	if (is_late || sampling_of(space) == SAMPLING_LOST)
		want_listing(space);
}

void resolver_note_refusal(struct resolver *resolver, enum sampling reason)
{
	resolver->first_refusal = reason;
}

guint resolver_listings_wanted(const struct resolver *resolver)
{
	return g_hash_table_size(resolver->to_list);
}

bool resolver_next_listing(struct resolver *resolver, struct listing_request *request)
{
	const struct tracked_space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->to_list);
	if (!g_hash_table_iter_next(&each, (void **)&space, NULL))
		return false;
	g_hash_table_iter_remove(&each);
	*request = (struct listing_request){
		space->number, ((struct tracked_process *)space->processes->pdata[0])->pid,
		space->sampler.state};
	return true;
}

/* Frees the blocks that are not listed, and takes the others off the list. */
static void keep_listed(struct tracked_space *space, GHashTable *listed)
{
	struct block block = {0};

	while (space->state->heap &&
	       heap_next_block(space->state->heap, block.address + block.usable, &block)) {
		const struct sampler_entry *entry = id_table_get(listed, block.address);

		if (entry && entry->size == block.size)
			g_hash_table_remove(listed, id_key(block.address));
		else
			space_emit(space, &(struct change){.type = CHANGE_BLOCK_FREE,
							   .block.address = block.address});
	}
}

void resolver_list_blocks(struct resolver *resolver, uint32_t number,
			  const struct sampler_state *state, const GArray *entries)
{
	struct tracked_space *space = find_tracked_space(resolver, number);
	const struct sampler_entry *all = (const struct sampler_entry *)entries->data;
	g_autoptr(GHashTable) listed = id_table_create(NULL);
	bool is_first = sampling_of(space) == SAMPLING_NONE;

	for (guint i = 0; i < entries->len; i++)
		g_hash_table_insert(listed, id_key(all[i].address), (void *)&all[i]);
	keep_listed(space, listed);
	for (guint i = 0; i < entries->len; i++)
		if (g_hash_table_remove(listed, id_key(all[i].address)))
			emit_block(space,
				   &(struct change){
					   .type = CHANGE_BLOCK,
					   .stack = is_first ? STACK_BEFORE_TRACING : STACK_LOST,
					   .flags = is_first ? PAGES_BASELINE : 0,
					   .block = {all[i].address, all[i].size, all[i].slack}});
	if (sampling_of(space) != SAMPLING_FULL)
		emit_sampling(space, state->sampling, state->mean);
}
