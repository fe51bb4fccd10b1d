/* Hashing single pages of a file or of a space, if they are in memory. */
#pragma once

#include "page_tables.h"
#include "word_hashes.h"

#define TREE_SLOTS 64
#define TREE_MAX_DEPTH 6
#define TREE_TAG_MASK 3
#define TREE_VALUE 1	/* the tag of a number: for shared memory, a place in swap */
#define TREE_INTERNAL 2 /* the tag of a node, or of the number of another slot */

struct cache_entry {
	__u64 entry; /* a folio, a value, or 0 */
	__u64 pages; /* how many have it, from the one asked for */
};

static __always_inline struct cache_entry find_in_cache(struct address_space *cache, __u64 index)
{
	const struct cache_entry beyond = {0, USER_ADDRESS_END >> PAGE_SHIFT};
	__u64 entry = (__u64)BPF_CORE_READ(cache, i_pages.xa_head), shift = 0;

	/* Without a node, the tree holds only the first page. */
	if (index && (entry & TREE_TAG_MASK) != TREE_INTERNAL)
		return beyond;
	for (int depth = 0; depth < TREE_MAX_DEPTH && (entry & TREE_TAG_MASK) == TREE_INTERNAL;
	     depth++) {
		struct xa_node *node = (void *)(entry - TREE_INTERNAL);

		shift = BPF_CORE_READ(node, shift);
		if (!depth && index >> shift >= TREE_SLOTS)
			return beyond;
		entry = tree_slot(node, (index >> shift) % TREE_SLOTS);
		/* A large folio is in the first of its slots. */
		if ((entry & TREE_TAG_MASK) == TREE_INTERNAL && entry >> 2 < TREE_SLOTS)
			entry = tree_slot(node, entry >> 2);
	}
	return (struct cache_entry){entry, (((index >> shift) + 1) << shift) - index};
}

/* Where the kernel sees a file's page in its cache, or 0. */
__noinline __u64 cached_page(__u64 file, __u64 offset)
{
	struct address_space *cache = BPF_CORE_READ((struct file *)file, f_mapping);
	__u64 index = offset >> PAGE_SHIFT, entry = find_in_cache(cache, index).entry;
	__u64 head_offset, frame;
	struct folio *folio;

	if (!entry || (entry & TREE_TAG_MASK))
		return 0;
	folio = (void *)entry;
	head_offset = index - BPF_CORE_READ(folio, index);
	frame = (entry - (__u64)page_of(0)) / ((__u64)page_of(PAGE_SIZE) - (__u64)page_of(0));
	if (BPF_CORE_READ(folio, mapping) != cache || !is_up_to_date(folio))
		return 0;
	return machine.direct_map + ((frame + head_offset) << PAGE_SHIFT);
}

__noinline __u64 mapped_page(__u64 mm, __u64 address)
{
	return kernel_address(mm, address);
}

/* The sample_hash() of one of those addresses. It uses the room for a region's path. */
static __always_inline __u64 hash_page(__u32 slot, __u64 page, __u64 size)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch || !page ||
	    bpf_probe_read_kernel(scratch->path_bytes, SAMPLE_BYTES, (void *)page))
		return 0;
	return mix_page(1, scratch->path_bytes, size) | 1;
}
