/*
 * Anonymous pages that the kernel replaces with no page fault and no amount: to pin them, for
 * another process's write, or to make a huge page. Only the allocation shows. So we keep the new
 * page in mind, and ask it afterwards where it went.
 */
#pragma once

#include "amounts.h"
#include "compat/anon_pages.h"

#define MAX_TREE_STEPS 1024
#define COLLAPSE_SUCCEEDED 1
#define COLLAPSERS 256
#define PF_MEMALLOC 0x800

/* The latest large page of any thread, by the low bits of its number. */
static struct large_page {
	__u64 page;
	__u32 order, tid;
} large_pages[COLLAPSERS];

struct page_search {
	__u64 frame, index;
	__u64 node, previous;
	__u64 mm, address; /* a guess, and then the answer */
};

__noinline int maps_frame(__u64 mm, __u64 address, __u64 frame)
{
	return address < USER_ADDRESS_END &&
	       kernel_address(mm, address) == machine.direct_map + frame;
}

static __always_inline struct anon_vma_chain *chain_of(__u64 node)
{
	return (void *)(node - bpf_core_field_offset(struct anon_vma_chain, rb));
}

/* One step of a walk in order. It takes no lock, but the page table has the last word. */
LOOP_BODY(search_step, step, struct page_search *, search)
{
	struct rb_node *node = (void *)search->node;
	struct anon_vma_chain *chain = chain_of(search->node);
	struct vm_area_struct *vma = BPF_CORE_READ(chain, vma);
	__u64 parent = BPF_CORE_READ(node, __rb_parent_color) & ~3ULL;
	__u64 left = (__u64)BPF_CORE_READ(node, rb_left),
	      right = (__u64)BPF_CORE_READ(node, rb_right);
	__u64 from = search->previous, first = first_anon_index(vma);

	search->previous = search->node;
	search->node = parent;
	if (!node || (right && from == right) ||
	    BPF_CORE_READ(chain, rb_subtree_last) < search->index)
		return !node;
	if (left && from == parent) {
		search->node = left;
		return false;
	}
	search->mm = (__u64)BPF_CORE_READ(vma, vm_mm);
	search->address = BPF_CORE_READ(vma, vm_start) + ((search->index - first) << PAGE_SHIFT);
	search->node = right ?: parent;
	return first > search->index || maps_frame(search->mm, search->address, search->frame);
}

/* Gives the event the space and the range of a new anonymous page. False if no tracee has it. */
__noinline int place_copy(struct copy_event *event, __u64 page, __u32 order, __u64 likely_mm)
{
	struct written_folio folio = read_written_folio(page);
	struct anon_vma *family = (void *)(folio.mapping - MAPPING_IS_ANON);
	struct page_search search = {.frame = folio.frame,
				     .index = folio.index,
				     .mm = likely_mm,
				     .address = folio.index << PAGE_SHIFT};
	struct traced_mm *space;

	if (!event || !is_plain_anon(folio.mapping))
		return false;
	search.node = (__u64)BPF_CORE_READ(family, rb_root.rb_root.rb_node);
	if (!maps_frame(search.mm, search.address, search.frame))
		repeat(MAX_TREE_STEPS, search_step, &search);
	space = traced_mm_of(search.mm);
	if (!space || !maps_frame(search.mm, search.address, search.frame))
		return false;
	event->head = (struct event){.type = EVENT_COPY, .space = space->id};
	event->start = search.address;
	event->end = search.address + (PAGE_SIZE << order);
	return true;
}

/* Reports the thread's latest allocation outside a page fault, if that has become a copy. */
__noinline int report_allocation(__u32 slot, struct tracee *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct copy_event *event;
	struct traced_mm *space;

	/* One that is in the swap cache may be other spaces' too. */
	if (!thread || has_page_flag(thread->allocated.page, PG_swapcache) ||
	    !place_copy(&thread->copy, thread->allocated.page, 0, thread->mm))
		return 0;
	event = &thread->copy;
	space = space_with_id(event->head.space);
	if (!space)
		return 0;
	/* The kernel counts a fault for each page that it is made to copy. */
	if (task->maj_flt != thread->allocated.major_faults) {
		event->head.cause = COPY_ALONE;
	} else if (task->min_flt == thread->allocated.minor_faults) {
		event->head.cause = COPY_UNTOLD;
	} else if (event->head.space == thread->space) {
		event->head.tid = thread->tid;
		event->head.stack = capture_stack(slot, thread, space->code);
	}
	bpf_get_current_comm(event->actor, sizeof(event->actor));
	send(space, &event->head, sizeof(*event), PRIORITY_NORMAL);
	return 0;
}

static __always_inline void finish_allocation(__u32 slot, struct tracee *thread)
{
	if (!thread->allocated.page)
		return;
	report_allocation(slot, thread);
	thread->allocated.page = 0;
}

/* For a small page that is not zeroed. */
static __always_inline void begin_allocation(struct tracee *thread, struct task_struct *task,
					     __u64 page)
{
	if (task->flags & PF_MEMALLOC) /* it reclaims or compacts, to make room for another */
		return;
	finish_allocation(SLOT_ALLOCATION, thread);
	thread->allocated = (struct allocation){page, task->min_flt, task->maj_flt};
}

static __always_inline void note_large_page(struct task_struct *task, __u64 page, __u32 order)
{
	large_pages[(__u32)task->pid % COLLAPSERS] = (struct large_page){page, order, task->pid};
}

/* Not by its type, so that the tracer also loads on a kernel without huge pages. */
SEC("raw_tp/mm_collapse_huge_page")
int on_collapse(__u64 *args)
{
	__u32 tid = bpf_get_current_pid_tgid();
	struct large_page large = large_pages[tid % COLLAPSERS];
	struct traced_mm *space = traced_mm_of(args[0]);
	struct copy_event event = {};
	bool is_placed;

	if (args[2] != COLLAPSE_SUCCEEDED || !space)
		return 0;
	is_placed = large.tid == tid && place_copy(&event, large.page, large.order, args[0]);
	event.head = (struct event){.type = EVENT_COPY,
				    .cause = is_placed ? COPY_ALONE : COPY_UNTOLD,
				    .space = space->id};
	send(space, &event.head, sizeof(event), PRIORITY_NORMAL);
	return 0;
}
