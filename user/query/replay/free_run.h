/*
 * A program that only frees heap blocks. The allocator may keep their pages, so that the RSS shows
 * nothing of it, and yet it can be the start of the teardown.
 */
#pragma once

#include "ledger/ledger.h"
#include "trace/reader.h"

/* Starts as zeros. */
struct free_run {
	bool is_on;
	struct instant start;
	double live, top, low;
	int64_t anon_at_low;
	uint64_t low_time;
};

/* `change` came at `before`, and is about this space. */
void free_run_follow(struct free_run *run, const struct space *space, const struct change *change,
		     struct instant before);
/* Where it began, if it lasts until `now` and has freed much; or else `now`. `run` may be NULL. */
struct instant free_run_start(const struct free_run *run, struct instant now);
