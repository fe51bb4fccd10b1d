/*
 * An owner in the 32 bits of a page's tag. From the low bits up: its kind plus 1, its flags, and
 * either its stack or, with TAG_INDEXED, an index into its space's table.
 */
#pragma once

#include "ledger/ledger.h"

#define OWNER_FLAGS (PAGES_HUGE | PAGES_WRITTEN | PAGES_LAZY_FREE | PAGES_COPIED | PAGES_BASELINE)

/* The owners that have a tid or an epoch. A forked space's table goes on from its parent's. */
struct owner_table;

/* `parent` may be NULL, and may be released before its child. */
struct owner_table *owner_table_create(struct owner_table *parent);
void owner_table_release(struct owner_table *table);

/* 0 if the table is full. */
uint32_t owner_tag(struct owner_table *table, const struct owner *owner);
struct owner tag_owner(const struct owner_table *table, uint32_t tag);
/* The same owner's tag, with more flags. */
uint32_t tag_with_flags(uint32_t tag, uint32_t flags);
