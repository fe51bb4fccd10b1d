/*
 * A thread's outer frames are cold, so they go to swap while it runs, and no BPF program can bring
 * them back. Each is therefore copied as the kernel writes it out. The copy is filed under its
 * place in swap, and holds for as long as a page table points there.
 */
#pragma once

#include "compat/folios.h"
#include "page_tables.h"

#define WATCHED_RUNS 16384
#define RUN_PAGES 16
#define MAX_WATCHED_RUNS (MAX_STACK_SIZE / PAGE_SIZE / RUN_PAGES + 3)

/* Runs of stack pages, by what a page knows of itself: its anon_vma and its index there. */
static struct watched_run {
	__u64 key;
	__u64 base; /* the address that index 0 would have */
} watched_runs[WATCHED_RUNS];

static struct swapped_page {
	__u64 address; /* 0 while it is being copied */
	__u8 bytes[PAGE_SIZE];
} blank_page;

__u32 has_swapped_pages;

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct swapped_page);
} swapped_pages SEC(".maps");

static __always_inline __u64 run_key(__u64 anon_vma, __u64 index)
{
	return memo_mix(memo_mix(0, anon_vma), index / RUN_PAGES);
}

/* From a little below `start`, since a deeper call may bring no snapshot of its own. */
__noinline int watch_stack(__u64 region, __u64 start, __u64 top)
{
	struct vm_area_struct *vma = (void *)region;
	__u64 anon_vma = (__u64)BPF_CORE_READ(vma, anon_vma);
	__u64 base = BPF_CORE_READ(vma, vm_start) - (BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT);
	__u64 index = ((start - base) >> PAGE_SHIFT) - RUN_PAGES;
	__u64 last = ((top - base) >> PAGE_SHIFT) / RUN_PAGES;

	for (int i = 0; i < MAX_WATCHED_RUNS && index / RUN_PAGES <= last; i++) {
		__u64 key = run_key(anon_vma, index);

		watched_runs[key % WATCHED_RUNS] = (struct watched_run){key, base};
		index += RUN_PAGES;
	}
	return 0;
}

SEC("tp_btf/mm_vmscan_write_folio")
int on_page_out(__u64 *args)
{
	struct written_folio folio = read_written_folio(as_number((void *)args[0]));
	__u64 key = run_key(folio.mapping - MAPPING_IS_ANON, folio.index);
	struct watched_run run = watched_runs[key % WATCHED_RUNS];
	struct swapped_page *copy;

	if (has_swapped_pages)
		bpf_map_delete_elem(&swapped_pages, &folio.swap_place);
	if (run.key != key || !(folio.mapping & MAPPING_IS_ANON))
		return 0;
	has_swapped_pages = 1;
	bpf_map_update_elem(&swapped_pages, &folio.swap_place, &blank_page, BPF_ANY);
	copy = bpf_map_lookup_elem(&swapped_pages, &folio.swap_place);
	if (copy && !bpf_probe_read_kernel(copy->bytes, PAGE_SIZE,
					   (void *)(machine.direct_map + folio.frame)))
		copy->address = run.base + (folio.index << PAGE_SHIFT);
	return 0;
}

/*
 * For a fault. The page may change and leave for the same place again, and the page table would
 * point there a moment before the new copy is made.
 */
__noinline int forget_swapped_page(__u64 mm, __u64 address)
{
	__u64 entry = walk_tables(mm, address).entry, place = swap_place_of(entry);

	if (!entry_is_none(entry) && !entry_has_frame(entry))
		bpf_map_delete_elem(&swapped_pages, &place);
	return 0;
}

static __always_inline bool read_swapped_page(struct scratch *scratch, __u64 entry, __u64 address,
					      __u64 size)
{
	__u64 place = swap_place_of(entry);
	struct swapped_page *copy = bpf_map_lookup_elem(&swapped_pages, &place);

	if (!copy || copy->address != PAGE_DOWN(address))
		return false;
	bpf_probe_read_kernel(scratch->bytes, size,
			      (void *)(as_number(copy->bytes) + address % PAGE_SIZE));
	/* The table may have given its room to another meanwhile. */
	return *(volatile __u64 *)&copy->address == PAGE_DOWN(address);
}

LOOP_BODY(fill_word, index, struct entry_loop *, loop)
{
	loop->scratch->entries[index % TABLE_PAGES] = SWAPPED_WORD;
	return false;
}

/* Puts what is known of stack bytes that could not be read, all in one page, into the scratch. */
__noinline int read_absent(struct scratch *scratch, __u64 mm, __u64 address, __u64 size)
{
	__u64 entry = walk_tables(mm, address).entry;
	struct entry_loop loop = {scratch};

	barrier_var(size);
	if (!scratch || size > PAGE_SIZE)
		return 0;
	/* A failed read leaves zeros. Balancing between NUMA nodes hides a page that is there. */
	if (entry_is_none(entry) || entry_has_frame(entry))
		bpf_probe_read_kernel(scratch->bytes, size, (void *)kernel_address(mm, address));
	else if (!read_swapped_page(scratch, entry, address, size))
		repeat(size / sizeof(__u64) + 1, fill_word, &loop);
	return 0;
}
