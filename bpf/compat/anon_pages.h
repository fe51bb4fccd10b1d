/* What the kernel knows of an anonymous page: how often it is mapped, and where. */
#pragma once

#include "compat/folios.h"
#include "page_tables.h"

#define MAPPING_KINDS 3 /* with both bits, it is KSM's */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page___counted {
	atomic_t _mapcount;
	atomic_t compound_mapcount; /* up to 6.1, in the second page */
};

struct folio___counted {
	atomic_t _entire_mapcount; /* 6.3 on */
};

struct rb_node {
	unsigned long __rb_parent_color;
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct anon_vma {
	struct rb_root_cached rb_root; /* the regions that may map its pages, by their indexes */
};

struct anon_vma_chain {
	struct vm_area_struct *vma;
	struct rb_node rb;
	unsigned long rb_subtree_last;
};

struct vm_area_struct___split {
	unsigned int __vm_anon_pgoff_lo, __vm_anon_pgoff_hi;
};

#pragma clang attribute pop

enum pageflags___anon { PG_head___anon, PG_swapcache___anon, PG_double_map___anon };

#define has_page_flag(page, flag)                                                                  \
	(read_word(page) >> bpf_core_enum_value(enum pageflags___anon, flag##___anon) & 1)

static __always_inline __u64 page_struct_bytes(void)
{
	return bpf_core_type_size(struct page);
}

/* A tail page has its head's address, or in newer kernels the mask that gives it. */
static __always_inline __u64 folio_of(__u64 page)
{
	__u64 word = (__u64)BPF_CORE_READ((struct page *)page, lru.next);

	if (!(word & 1))
		return page;
	return ~word >> 32 ? word - 1 : page & word;
}

static __always_inline bool is_plain_anon(__u64 mapping)
{
	return (mapping & MAPPING_KINDS) == MAPPING_IS_ANON;
}

/* Some kernels do not count the mappings of a large folio's parts, so this may be too low. */
static __always_inline int count_mappings(__u64 page, __u64 folio)
{
	struct page___counted *second = (void *)(folio + page_struct_bytes());
	struct folio___counted *large = (void *)folio;
	int count = BPF_CORE_READ((struct page___counted *)page, _mapcount.counter) + 1;

	if (!has_page_flag(folio, PG_head))
		return count;
	if (bpf_core_field_exists(large->_entire_mapcount))
		return count + BPF_CORE_READ(large, _entire_mapcount.counter) + 1;
	if (bpf_core_enum_value_exists(enum pageflags___anon, PG_double_map___anon))
		return count + BPF_CORE_READ(second, compound_mapcount.counter) + 1 -
		       (int)has_page_flag((__u64)second, PG_double_map);
	return count;
}

/* The index that an anonymous page has at the region's start. */
static __always_inline __u64 first_anon_index(struct vm_area_struct *vma)
{
	struct vm_area_struct___split *split = (void *)vma;

	if (!bpf_core_field_exists(split->__vm_anon_pgoff_hi))
		return BPF_CORE_READ(vma, vm_pgoff);
	return (__u64)BPF_CORE_READ(split, __vm_anon_pgoff_hi) << 32 |
	       BPF_CORE_READ(split, __vm_anon_pgoff_lo);
}
