/* The changes that turn one ledger's spaces into another's. Private to this folder. */
#pragma once

#include "ledger/checkpoint.h"

struct restatement {
	struct ledger *wanted;
	struct ledger *known; /* may be empty, and stay so; or `visit` applies each change to it */
	change_visitor *visit;
	void *context;
	GHashTable *started; /* the ids of the spaces that are new */
};

static inline void restate(const struct restatement *it, struct change change)
{
	it->visit(it->context, &change);
}

static inline struct change restated_pages(enum change_type type, uint32_t space,
					   const struct holding *pages)
{
	return (struct change){type,
			       pages->owner.kind,
			       .space = space,
			       .tid = pages->owner.tid,
			       .stack = pages->owner.stack,
			       .flags = (pages->owner.flags & ~PAGES_SWAPPED) | PAGES_SETTLED,
			       .start = pages->start,
			       .end = pages->end};
}

/* Steps through the parts of `map` that `other` lacks or has otherwise. Start with zeros. */
bool next_other_region(const struct region_map *map, const struct region_map *other,
		       struct region *part);

/* In restate_spaces.c. */
void restate_losses(const struct restatement *it, const struct space *known);
void restate_gains(const struct restatement *it, const struct space *wanted);
/* A reader learns a process's program from the code that is mapped once it is in its space. */
void restate_code(const struct restatement *it, const struct space *wanted);

/* In restate_sharing.c. After the gains of all spaces. */
void restate_sharing(const struct restatement *it);
