/* A folio that reclaim writes out. */
#pragma once

#include "state.h"

/* In a swp_entry_t. */
#define SWAP_TYPE_SHIFT 58

struct folio___written {
	void *mapping;
	unsigned long index;
	void *private; /* from 6.6 on, this word is also called `swap` */
} __attribute__((preserve_access_index));

struct written_folio {
	__u64 mapping, index, frame;
	__u64 swap_place; /* of an anonymous one */
};

static __always_inline struct written_folio read_written_folio(__u64 address)
{
	struct folio___written *folio = (void *)address;

	return (struct written_folio){
		(__u64)BPF_CORE_READ(folio, mapping), BPF_CORE_READ(folio, index),
		(address - machine.page_array) / bpf_core_type_size(struct page) << PAGE_SHIFT,
		(__u64)BPF_CORE_READ(folio, private)};
}

/* For a page table's entry without a frame. */
static __always_inline __u64 swap_place_of(__u64 entry)
{
	return entry >> ENTRY_SWAP_TYPE_SHIFT << SWAP_TYPE_SHIFT | entry_swap_offset(entry);
}
