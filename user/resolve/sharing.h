/*
 * Finding out which anonymous pages are the same, where no traced fork has shown it: at an attach,
 * and after events that were lost or had no address.
 */
#pragma once

#include "resolve/model.h"

/* The ledger may be wrong about what the space shares. */
void doubt_sharing(struct tracked_space *space);
/* For a new space; `parent` is NULL unless it was forked. */
void begin_sharing(struct tracked_space *space, struct tracked_space *parent);
void end_sharing(struct tracked_space *space);
/* For each change of a space that has a `visit`. */
void note_visited_change(struct tracked_space *space, const struct change *change);

void handle_names(struct tracked_space *space, const struct names_event *event);
void handle_copy(struct tracked_space *space, const struct copy_event *event, uint32_t stack);

void survey_destroy(struct survey *survey);
