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
