/* Matching the pages that come and go with the amounts that the kernel counted. See model.h. */
#pragma once

#include "resolve/unaudited.h"

/* Adds absent pages, or removes present ones, and finds the amount that explains it. */
void reconcile(struct tracked_space *space, const struct found_pages *found);
/* Removes whatever pages the range has. Only shared memory stays in swap without an entry. */
void reconcile_absent(struct tracked_space *space, struct found_pages found);
/* The same, for a range that is certain to be empty. */
void reconcile_emptied(struct tracked_space *space, struct va_range range,
		       struct tracked_thread *thread, uint32_t flags);
/* Adds pages whose amount came with their address, or that replace others. */
void fill_anonymous(struct tracked_thread *thread, struct va_range range, uint32_t flags);
/* Keeps a call's amounts from taking these pages. */
void exclude_from_release(struct open_call *call, struct va_range range);

void add_unscanned(struct tracked_thread *thread, enum page_kind kind, int64_t pages);
void add_unexplained(struct tracked_space *space, enum page_kind kind, int64_t pages);
/* The same for each kind, and into the trace at once, as pages that came or went. */
void emit_unexplained(struct tracked_space *space, const int64_t pages[KIND_COUNT]);
void set_unknown_owner(struct tracked_space *space, uint32_t stack);

/* Ends a thread's unscanned amounts. If all their pages were `seen`, the rest was a miscount. */
void close_unscanned(struct tracked_thread *thread, bool seen, struct va_range hint);
void update_busy(struct tracked_thread *thread);

/* Emits the unscanned and unexplained amounts, so that the trace's total is the kernel's. */
void emit_deferred(struct tracked_space *space);

bool has_unexplained(const struct tracked_space *space);
bool has_mismatch(const struct tracked_space *space, enum page_kind kind);
