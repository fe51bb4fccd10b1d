/* What the ledger can prove beyond the sums, for the text report to point out. */
#pragma once

#include "query/copies.h"
#include "query/report.h"

struct finding {
	int64_t bytes;	/* 0 if there is nothing to say */
	uint32_t stack; /* with the most of them */
	unsigned stack_count;
};

/* They hold at the report's last instant, and respect its kinds and filter. */
struct findings {
	struct finding huge, lazy_free;
	struct finding reserved; /* the one stack that mapped the most and barely touched it */
	int64_t reserved_resident;
	struct copies copies; /* no bytes unless they are the cause; whatever the filter */
	int64_t peak;	      /* of the size in the window; for an instant, from the start to it */
	struct instant peak_at;
};

/* Joins the replay of a report's query, which owns the findings. */
const struct findings *findings_observe(const struct report *report, struct replay *replay);
