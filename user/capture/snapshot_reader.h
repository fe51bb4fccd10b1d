/* Makes whole stack snapshots of the ring's records. */
#pragma once

#include "events.h"
#include "symbols/symbols.h"

struct snapshot_reader;

struct snapshot_reader *snapshot_reader_create(void);
void snapshot_reader_destroy(struct snapshot_reader *reader);

/* The result points into the event, and is good until the next call. */
bool snapshot_read(struct snapshot_reader *reader, const struct snapshot_event *event,
		   struct stack_snapshot *snapshot);
/*
 * Tells the kernel whether larger copies of this thread's stack are of use. A stack that a larger
 * one may make whole is no longer repeatable.
 */
void snapshot_review(struct stack_credit *credits, const struct snapshot_event *event,
		     const struct stack_snapshot *snapshot, struct unwound *unwound);
