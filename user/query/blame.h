/* All that bytes can be filed under, and how a space's pages and regions divide by it. */
#pragma once

#include "query/heap/parts.h"
#include "query/metrics.h"

/* It has no padding, so it can be a key. */
struct blame {
	const char *region; /* its name; NULL for none */
	uint32_t
		toucher; /* the stack that made them resident, released, mapped or allocated them */
	uint32_t mapper; /* the stack that mapped their region */
	uint32_t tid, epoch;
	uint32_t flags; /* the owner's */
	uint16_t kind;
	uint8_t is_inherited;
	uint8_t part; /* enum part */
};

/* The members that cost time or room, and so are 0 unless asked for. */
enum blame_field {
	BLAME_MAPPER = 1 << 0,
	BLAME_REGION = 1 << 1, /* below [before tracing], it is there anyway */
	BLAME_THREAD = 1 << 2,
	BLAME_EPOCH = 1 << 3, /* and `is_inherited` */
	BLAME_FLAGS = 1 << 4,
	BLAME_PART = 1 << 5,
	/*
	 * For the aggregator: a sampled heap's pages go to its blocks and to PART_FREE. With
	 * MEASURE_ONCE a fork's copies go to PART_COPIES first: their blocks' holder did not ask
	 * twice.
	 */
	BLAME_DIVIDED = 1 << 6,
	BLAME_HOLDER = BLAME_PART | BLAME_DIVIDED,
	BLAME_MEASURE_UNIT = 1 << 7,
};

/* The fields that make a source of pages count by a measure. Other sources ignore them. */
static inline unsigned blame_measure(enum measure measure)
{
	return measure * BLAME_MEASURE_UNIT;
}

typedef void blame_visitor(void *context, const struct space *space, const struct blame *blame,
			   int64_t bytes);

/* How to blame, and who gets the outcome. */
struct blamer {
	const struct trace *trace;
	enum metric source;
	unsigned fields;
	blame_visitor *visit;
	void *context;
	struct part_finder *parts; /* for BLAME_PART */
};

static inline enum measure blamer_measure(const struct blamer *blamer)
{
	return blamer->source == METRIC_RESIDENT ? blamer->fields / BLAME_MEASURE_UNIT
						 : MEASURE_RSS;
}

/* `region` is NULL for bytes that lie in none. */
struct blame blame_of(const struct blamer *blamer, const struct owner *owner,
		      const struct region *region, enum part part);

/* What a space holds or maps now, shared or not. Returns the bytes whose owners are a guess. */
uint64_t blame_space(const struct blamer *blamer, const struct space *space);
/* The same within a range, so without unplaced pages, times `sign`. */
void blame_range(const struct blamer *blamer, const struct space *space, uint64_t start,
		 uint64_t end, int sign);
/* What a delta adds to the source, if anything. */
void blame_delta(const struct blamer *blamer, const struct space *space,
		 const struct change *change, enum delta_cause cause, const struct holding *delta);
