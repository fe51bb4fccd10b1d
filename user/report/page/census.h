/*
 * Keeps the books and the picture in step with a replay. A space is counted in full when a stop
 * first finds it. From then on its changes are booked as they come, for as long as that is exact.
 */
#pragma once

#include "report/page/books.h"
#include "report/page/picture.h"

typedef struct census Census;

/* Becomes the replay's observer. */
struct census *census_create(const struct trace *trace, struct replay *replay, struct books *books,
			     struct picture *picture);
void census_destroy(struct census *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Census, census_destroy)

/* Call it before each step of the replay. */
void census_expect(struct census *census, const struct change *change);

/* Brings both up to date for a stop. Returns whether some of the owners are a guess there. */
bool census_stop(struct census *census, uint32_t stop);

/* What all stops have cost so far, in visits to spaces, regions and runs of pages. */
uint64_t census_visits(const struct census *census);
