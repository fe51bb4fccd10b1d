/* What a view keeps about each address space. A fork inherits a copy, and a teardown frees it. */
#pragma once

#include <glib.h>

#include "trace/records.h"

struct note_type {
	/* A copy of `parent`, or an empty note for NULL. */
	void *(*create)(const void *parent);
	GDestroyNotify destroy;
};

typedef struct space_notes SpaceNotes;

struct space_notes *space_notes_create(const struct note_type *type);
void space_notes_destroy(struct space_notes *notes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpaceNotes, space_notes_destroy)

/* Must see every change. */
void space_notes_follow(struct space_notes *notes, const struct change *change);

/* NULL if the space has no note yet. */
void *space_notes_find(const struct space_notes *notes, uint32_t space);
/* Starts an empty note if need be. */
void *space_notes_get(struct space_notes *notes, uint32_t space);
