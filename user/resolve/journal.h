/*
 * The changes on their way to the trace. Neighbouring ones are joined here, and an unplaced amount
 * is held for a while, so that the audit's correction can take its place in time.
 */
#pragma once

#include "resolve/resolver.h"

struct journal;
struct journal_entry;

struct journal *journal_create(const struct resolver_sink *sink);
void journal_destroy(struct journal *journal);

/* Moves the clock, which dates every change. It never goes back. */
void journal_advance(struct journal *journal, uint64_t time);
uint64_t journal_now(const struct journal *journal);

void journal_add(struct journal *journal, const struct change *change);

/* Adds a CHANGE_UNPLACED and holds it. `*handle` names it until it is passed on or let go. */
void journal_hold(struct journal *journal, const struct change *change,
		  struct journal_entry **handle);
/* Adds to a held amount, if nothing that an observer could tell apart has happened since. */
bool journal_extend(struct journal *journal, struct journal_entry *held, int64_t pages);
/* Puts `change` in the place of `pages` of a held amount. */
void journal_replace(struct journal *journal, struct journal_entry *held, int64_t pages,
		     const struct change *change);
void journal_let_go(struct journal_entry *held);

/* Passes on what is not held or has been held long enough; with `all`, everything. */
void journal_flush(struct journal *journal, bool all);
