/* What an observer keeps about each address space. A fork inherits a copy. */
#pragma once

#include "query/replay/replay.h"

/* A copy of `parent`, or an empty note for NULL. */
typedef void *note_creator(const void *parent);

/* Joins a replay that is at its start, and which owns the notes. */
struct space_notes *space_notes_observe(struct replay *replay, note_creator *create,
					GDestroyNotify destroy);

/* NULL if the space has no note yet. */
void *space_notes_find(const struct space_notes *notes, uint32_t space);
/* Starts an empty note if need be. */
void *space_notes_get(struct space_notes *notes, uint32_t space);
