/* When a keeper's segments begin and end, and where they go. Private to this folder. */
#pragma once

#include "trace/segments/copier.h"
#include "trace/segments/keeper.h"

/* A trace that begins with a checkpoint. */
struct segment {
	struct copier *copier;
	uint64_t start, checkpoint_bytes;
};

struct rotation {
	struct segment_folder *folder; /* or else: */
	int fd;
	struct store *store;
	struct checkpoint *state;
	struct catalog_entry header;
	uint64_t now; /* the time of the state's latest change */
	GError *_Atomic failure;

	int64_t clock_lead; /* of the wall clock at the start, in microseconds */
	uint64_t run, ordinal;
	struct segment segment; /* with no copier while none is written */
	struct change unwritten_loss;
	uint64_t retry_due;
	bool is_ending, has_warned;
};

void rotation_init(struct rotation *rotation, const struct keeper_options *options);
void rotation_clear(struct rotation *rotation);

uint64_t rotation_wall_time(const struct rotation *rotation);
/* The start of a trace of this instant. The caller destroys it. */
struct copier *rotation_checkpoint(struct rotation *rotation, bool has_commands);

/* Ends the segment, if there is one, and begins the next. */
void rotation_begin(struct rotation *rotation);
bool rotation_is_due(const struct rotation *rotation);
/* Between segments, these keep only the sum of the losses. */
void rotation_write_change(struct rotation *rotation, struct change change);
void rotation_write_entry(struct rotation *rotation, struct catalog_entry *entry);
/* Passes on the chunks that are full, or with `flushes` all. If it cannot, a gap begins. */
void rotation_send(struct rotation *rotation, bool flushes);
void rotation_finish(struct rotation *rotation);
