/* Makes a trace of changes whose ids are a store's. It copies each entry when it is first needed.
 */
#pragma once

#include "trace/segments/store.h"

typedef struct copier Copier;

struct copier *copier_create(struct store *store);
void copier_destroy(struct copier *copier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copier, copier_destroy)

/* A record that has no id of its own. Lines are dropped unless their location was copied. */
void copier_write_entry(struct copier *copier, const struct catalog_entry *entry);
void copier_write_change(struct copier *copier, const struct change *change);
void copier_flush(struct copier *copier);
/* Flushes, and adds a chunk of a kind that holds nothing. */
void copier_end(struct copier *copier, enum chunk_kind kind);

/* The trace's bytes since the last call. */
GBytes *copier_take(struct copier *copier);
/* Writes those. Returns 0, or the errno of a failure. */
int copier_send(struct copier *copier, int fd);
/* All its bytes so far. */
uint64_t copier_size(const struct copier *copier);

/* After a sweep. Returns how many more of the trace's entries are forgotten than known. */
int64_t copier_forget(struct copier *copier);
