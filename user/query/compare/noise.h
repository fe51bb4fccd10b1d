/* What differs between two runs of one program, and so is no call site's doing. */
#pragma once

#include "query/call_sites.h"
#include "query/compare/matches.h"

#define SAMPLING_NOISE_LABEL "[within the samples' noise]"
#define FILE_NOISE_LABEL "[small changes in file pages]"

/* What differs at one call site. */
struct site_change {
	struct amount estimated; /* in the rows that are estimates */
	int64_t file_bytes;	 /* in the others, of that kind */
	int64_t largest;	 /* of one estimate that is no noise */
};

/* Of struct site_change, by a call site's id. The caller frees it. */
GArray *site_changes(struct call_sites *sites, const struct result *difference);
/* Puts such rows under the two labels. */
void gather_noise(struct result *difference);
