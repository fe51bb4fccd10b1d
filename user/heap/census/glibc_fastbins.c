#include "heap/census/glibc_fastbins.h"

/*
 * A list that jumps about costs a system call for each chunk. So only its start, which is what
 * changes, is followed that way. The rest waits for the walk, which passes all its links anyway.
 */
#define EARLY_JUMPS 4096
#define MOST_START_READS 8192
#define READINGS_AT_REST 4
#define STILL_DEPTH 1024
#define MOST_LINKS (1U << 23)
#define MOST_PROBES 16
#define NOTABLE_SHARE 200
#define LEAST_NOTABLE (256 << 10)

/* Both in units of CHUNK_ALIGNMENT. */
struct noted_link {
	uint32_t address; /* its low bits */
	int32_t distance; /* to the next chunk; 0 in a free entry */
};

struct listed_chunk {
	uint64_t address;
	struct chunk chunk;
};

/* 0 at the list's end. Before 2.32 a link is plain, and unmasked it leads nowhere. */
static uint64_t next_of(const struct walk *walk, uint64_t address, uint64_t link)
{
	uint64_t next = chunk_unmask(address, link);

	return !next || (next % CHUNK_ALIGNMENT == 0 && layout_is_anonymous(walk->layout, next))
		       ? next
		       : link;
}

/* The chunk's entry, a free one, or NULL. */
static struct noted_link *find_link(const struct fastbins *fastbins, uint64_t address)
{
	uint32_t key = address / CHUNK_ALIGNMENT, slot = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;

	for (unsigned probe = 0; fastbins->links && probe < MOST_PROBES; probe++) {
		struct noted_link *link = &fastbins->links[(slot + probe) & fastbins->link_mask];

		if (!link->distance || link->address == key)
			return link;
	}
	return NULL;
}

static bool read_chunk(struct memory *memory, uint64_t address, bool is_near, struct chunk *chunk)
{
	if (!is_near)
		return memory_read(memory, address, chunk, sizeof(*chunk));
	memory_view(memory, address - address % PAGE_BYTES, PAGE_BYTES, 0);
	return chunk_view(memory, address, 0, chunk);
}

static void take_back(struct fastbins *fastbins, struct fastbin *bin, const struct chunk *chunk)
{
	struct block_shape shape = chunk_shape(bin->size);

	walk_add(fastbins->walk, HEAP_FREE,
		 walk_block(fastbins->walk, bin->last + CHUNK_HEADER, &shape, chunk->words, -1));
}

static bool is_next_near(const struct fastbin *bin)
{
	return bin->next - bin->last + PAGE_BYTES < 2 * PAGE_BYTES;
}

/* Moves on to the next chunk. False at the list's end, and where it breaks. */
static bool step(struct fastbins *fastbins, struct fastbin *bin, struct chunk *chunk)
{
	struct walk *walk = fastbins->walk;
	uint64_t address = bin->next;
	const struct noted_link *link = find_link(fastbins, address);
	bool is_near = is_next_near(bin);

	*chunk = (struct chunk){0};
	bin->next = 0;
	if (!address || address % CHUNK_ALIGNMENT || address == bin->landmark)
		return false;
	if (link && link->distance)
		bin->next = address + (int64_t)link->distance * CHUNK_ALIGNMENT;
	else if (read_chunk(walk->memory, address, is_near, chunk) &&
		 chunk_size(chunk->size) == bin->size)
		bin->next = next_of(walk, address, chunk->words[0]);
	else
		return false;
	bin->is_masked |= bin->next != chunk->words[0];
	bin->last = address;
	/* Brent's way to notice a circle. */
	if (!(bin->count & (bin->count + 1)))
		bin->landmark = address;
	bin->count++;
	return true;
}

/* Whether the chunk that it was followed to is its end, also now. */
static bool was_followed_to_end(const struct walk *walk, const struct fastbin *bin)
{
	uint64_t link = memory_word(walk->memory, bin->last + CHUNK_HEADER);

	return !(bin->is_masked ? chunk_unmask(bin->last, link) : link);
}

/* Follows the list anew from its head, up to a depth where it lies still. */
static void read_start(struct fastbins *fastbins, struct fastbin *bin, struct listed_chunk *chunks)
{
	memory_drop_view(fastbins->walk->memory);
	bin->next = memory_word(fastbins->walk->memory, bin->head);
	bin->is_used = bin->next;
	bin->count = bin->last = bin->landmark = 0;
	while (bin->count < STILL_DEPTH && step(fastbins, bin, &chunks[bin->count].chunk))
		chunks[bin->count - 1].address = bin->last;
}

/*
 * The program may take the very chunk that is being read, and so break the list or seem to end it.
 * So it is read until that leads to the depth, or gives the same result several times.
 */
static void follow_start(struct fastbins *fastbins, struct fastbin *bin)
{
	struct listed_chunk chunks[STILL_DEPTH];
	uint64_t previous = 0;

	for (uint64_t reads = 0, alike = 0; reads < MOST_START_READS && !bin->is_at_rest;
	     reads += bin->count + 1) {
		uint64_t reading;

		read_start(fastbins, bin, chunks);
		if (!bin->is_used || bin->next)
			break;
		reading = bin->count ? chunks[0].address + bin->count : 0;
		alike = reading == previous && was_followed_to_end(fastbins->walk, bin) ? alike + 1
											: 0;
		previous = reading;
		bin->is_at_rest = alike == READINGS_AT_REST;
	}
	for (uint64_t i = 0; i < bin->count; i++) {
		bin->last = chunks[i].address;
		take_back(fastbins, bin, &chunks[i].chunk);
	}
}

static void follow(struct fastbins *fastbins, struct fastbin *bin, uint64_t most_jumps)
{
	struct chunk chunk;

	for (uint64_t jumps = 0; jumps < most_jumps && step(fastbins, bin, &chunk);
	     jumps += !is_next_near(bin))
		take_back(fastbins, bin, &chunk);
}

void fastbins_begin(struct fastbins *fastbins, struct walk *walk, uint64_t heads,
		    uint64_t arena_size)
{
	bool has_more = false;

	*fastbins = (struct fastbins){.walk = walk};
	for (unsigned i = 0; heads && i < FASTBINS; i++) {
		struct fastbin *bin = &fastbins->bins[i];

		*bin = (struct fastbin){LEAST_CHUNK + i * CHUNK_ALIGNMENT,
					.head = heads + i * sizeof(uint64_t)};
		follow_start(fastbins, bin);
		follow(fastbins, bin, EARLY_JUMPS);
		has_more |= bin->next != 0;
	}
	if (!has_more)
		return;
	fastbins->link_mask =
		(1U << g_bit_storage(MIN(arena_size / LEAST_CHUNK, MOST_LINKS - 1))) - 1;
	fastbins->links = g_new0(struct noted_link, fastbins->link_mask + 1);
}

bool fastbins_note(struct fastbins *fastbins, uint64_t address, const struct chunk *chunk)
{
	uint64_t index = (chunk_size(chunk->size) - LEAST_CHUNK) / CHUNK_ALIGNMENT;
	uint64_t next = chunk_unmask(address, chunk->words[0]);
	int64_t distance = (int64_t)(next - address) / CHUNK_ALIGNMENT;
	struct noted_link *link;

	if (index >= FASTBINS || !fastbins->bins[index].is_used || next % CHUNK_ALIGNMENT ||
	    !layout_is_anonymous(fastbins->walk->layout, next))
		return false;
	fastbins->bins[index].noted++;
	link = fastbins->bins[index].next ? find_link(fastbins, address) : NULL;
	if (link && distance == (int32_t)distance &&
	    !types_find(fastbins->walk->types, chunk->words, chunk_size(chunk->size) - SIZE_FIELD))
		*link = (struct noted_link){address / CHUNK_ALIGNMENT, (int32_t)distance};
	return true;
}

bool fastbins_end(struct fastbins *fastbins)
{
	struct walk *walk = fastbins->walk;
	uint64_t notable = MAX(LEAST_NOTABLE, walk->layout->anonymous / NOTABLE_SHARE);
	bool are_intact = true;

	memory_drop_view(walk->memory);
	for (struct fastbin *bin = fastbins->bins; bin < fastbins->bins + FASTBINS; bin++) {
		follow(fastbins, bin, UINT64_MAX);
		if (MAX(bin->count, bin->noted) * bin->size >= notable && !walk->layout->swapped)
			are_intact &= bin->count && was_followed_to_end(walk, bin) &&
				      (bin->is_at_rest || bin->count >= STILL_DEPTH);
	}
	g_clear_pointer(&fastbins->links, g_free);
	return are_intact;
}
