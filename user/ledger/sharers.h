/* How many times each page is held, within some set of spaces. See ledger_count_in(). */
#pragma once

#include "ledger/totals.h"

/* A space is in at most one set of each sort. */
enum tally { TALLY_ALL, TALLY_SERVICE, TALLY_CGROUP, TALLIES };

/* Neighbouring pages of a file, or of the anonymous memory that one fork shared out. */
struct object_range {
	uint64_t object;
	uint64_t start, end; /* offsets in it */
	enum page_kind kind;
};

struct sharers *sharers_create(void);
void sharers_destroy(struct sharers *sharers);

/* With `sign` -1, the pages must have been added. */
void sharers_add(struct sharers *sharers, const struct object_range *pages, bool is_swapped,
		 int sign);
/* For pages that the set is known to hold already. They count in the repeats alone. */
void sharers_add_repeats(struct sharers *sharers, const struct repeats *bytes, int sign);
const struct repeats *sharers_repeats(const struct sharers *sharers);

/* Finds the first run of `pages` that anyone holds. Its tag is the number of holders. */
bool sharers_next(const struct sharers *sharers, const struct object_range *pages,
		  enum measure measure, struct page_run *run);
