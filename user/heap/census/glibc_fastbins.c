#include "heap/census/glibc_fastbins.h"

/*
 * A list that jumps about costs a system call for each chunk. So only its start, which is what
 * changes, is followed that way. The rest waits for the walk, which passes all its links anyway.
 */
#define EARLY_JUMPS 4096
#define MOST_LINKS (1U << 23)
#define MOST_PROBES 16
#define NOTABLE_SHARE 200
#define LEAST_NOTABLE (256 << 10)

/* Both in units of CHUNK_ALIGNMENT. */
struct noted_link {
	uint32_t address; /* its low bits */
	int32_t distance; /* to the next chunk; 0 in a free entry */
};

static uint64_t size_of_bin(const struct fastbins *fastbins, const struct fastbin *bin)
{
	return LEAST_CHUNK + (bin - fastbins->bins) * CHUNK_ALIGNMENT;
}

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

/* Takes back the next chunk. Returns whether that was a jump. */
static bool take_back(struct fastbins *fastbins, struct fastbin *bin)
{
	struct walk *walk = fastbins->walk;
	uint64_t address = bin->next, size = size_of_bin(fastbins, bin);
	const struct noted_link *link = find_link(fastbins, address);
	bool is_near = address - bin->last + PAGE_BYTES < 2 * PAGE_BYTES;
	struct block_shape shape = chunk_shape(size);
	struct chunk chunk = {0};

	bin->next = 0;
	if (address % CHUNK_ALIGNMENT || address == bin->landmark)
		return true;
	if (link && link->distance)
		bin->next = address + (int64_t)link->distance * CHUNK_ALIGNMENT;
	else if (read_chunk(walk->memory, address, is_near, &chunk) &&
		 chunk_size(chunk.size) == size)
		bin->next = next_of(walk, address, chunk.words[0]);
	else
		return true;
	walk_add(walk, HEAP_FREE,
		 walk_block(walk, address + CHUNK_HEADER, &shape, chunk.words, -1));
	bin->last = address;
	/* Brent's way to notice a circle. */
	if (!(bin->count & (bin->count + 1)))
		bin->landmark = address;
	bin->count++;
	return !is_near;
}

void fastbins_begin(struct fastbins *fastbins, struct walk *walk, uint64_t heads,
		    uint64_t arena_size)
{
	bool has_more = false;

	*fastbins = (struct fastbins){.walk = walk};
	for (unsigned i = 0; heads && i < FASTBINS; i++) {
		struct fastbin *bin = &fastbins->bins[i];

		bin->next = memory_word(walk->memory, heads + i * sizeof(uint64_t));
		for (unsigned jumps = 0; bin->next && jumps < EARLY_JUMPS;)
			jumps += take_back(fastbins, bin);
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

	if (index >= FASTBINS || !fastbins->bins[index].count || next % CHUNK_ALIGNMENT ||
	    !layout_is_anonymous(fastbins->walk->layout, next))
		return false;
	link = fastbins->bins[index].next ? find_link(fastbins, address) : NULL;
	if (link && distance == (int32_t)distance)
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
		bool is_long = bin->next || bin->count * size_of_bin(fastbins, bin) >= notable;

		while (bin->next)
			take_back(fastbins, bin);
		if (is_long && !walk->layout->swapped)
			are_intact &= !next_of(walk, bin->last,
					       memory_word(walk->memory, bin->last + CHUNK_HEADER));
	}
	g_clear_pointer(&fastbins->links, g_free);
	return are_intact;
}
