/*
 * An owner in the 32 bits of a page's tag. From the low bits up: its kind plus 1, its flags, and
 * either its stack or, with TAG_INDEXED, an index into its space's table.
 */
#pragma once

#include "containers/interner.h"
#include "ledger/ledger.h"

#define OWNER_FLAGS (PAGES_HUGE | PAGES_WRITTEN | PAGES_LAZY_FREE | PAGES_COPIED | PAGES_BASELINE)
#define TAG_KIND_MASK 3U
#define TAG_FLAGS_SHIFT 2
#define TAG_INDEXED (1U << 7)
#define TAG_STACK_SHIFT (32 - STACK_BITS)
#define TID_BITS 22 /* the kernel's PID_MAX_LIMIT */

G_STATIC_ASSERT(OWNER_FLAGS << TAG_FLAGS_SHIFT < TAG_INDEXED);
G_STATIC_ASSERT(STACK_BITS + EPOCH_BITS + TID_BITS == 64);

/* The owners that have a tid or an epoch. A forked space's table goes on from its parent's. */
struct owner_table {
	struct owner_table *parent; /* has the entries below `first` */
	uint32_t first, references;
	Interner *entries; /* a stack, an epoch and a tid, from the low bits up; NULL for none */
};

/* `parent` may be NULL, and may be released before its child. */
struct owner_table *owner_table_create(struct owner_table *parent);
void owner_table_release(struct owner_table *table);
/* With its ancestors' entries. */
uint32_t owner_table_count(const struct owner_table *table);
/* The bits of a tag that name the entry, or 0 if the table is full. */
uint32_t owner_table_add(struct owner_table *table, uint64_t entry);

/* 0 if the table is full. */
static inline uint32_t owner_tag(struct owner_table *table, const struct owner *owner)
{
	uint32_t tag = (owner->kind + 1) | owner->flags << TAG_FLAGS_SHIFT, index;
	uint64_t extra = (uint64_t)owner->tid << EPOCH_BITS | owner->epoch;

	if (!extra)
		return tag | owner->stack << TAG_STACK_SHIFT;
	index = owner_table_add(table, extra << STACK_BITS | owner->stack);
	return index ? tag | index : 0;
}

static inline enum page_kind tag_kind(uint32_t tag)
{
	return (tag & TAG_KIND_MASK) - 1;
}

static inline struct owner tag_owner(const struct owner_table *table, uint32_t tag)
{
	uint64_t entry = tag >> TAG_STACK_SHIFT;
	bool is_inherited = tag & TAG_INDEXED && entry < table->first;

	if (tag & TAG_INDEXED) {
		while (entry < table->first)
			table = table->parent;
		entry = *(const uint64_t *)interner_key(table->entries, entry - table->first);
	}
	return (struct owner){
		.stack = entry % (1U << STACK_BITS),
		.tid = entry >> STACK_BITS >> EPOCH_BITS,
		.kind = tag_kind(tag),
		.flags = tag >> TAG_FLAGS_SHIFT & OWNER_FLAGS,
		.epoch = (entry >> STACK_BITS) % (1U << EPOCH_BITS),
		.is_inherited = is_inherited,
	};
}
