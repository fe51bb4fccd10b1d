/* The page's figures: how many pages each account gains and loses from stop to stop. */
#pragma once

#include "report/page/roster.h"
#include "report/page/stack_tree.h"
#include "report/query/report.h"

struct books;

/* The replay needs REPLAY_THREADS. The books open its windows. */
struct books *books_create(const struct report *report, struct replay *replay,
			   const struct roster *roster, struct stack_tree *tree);
void books_destroy(struct books *books);

/* Whom a space's pages are booked to. It stays the same when the process is renamed. */
const struct trace_identity *books_holder(struct books *books, const struct space *space);

/* Under every grouping. `metric` is `resident`, `faulted`, `released` or `copied`. */
void books_add_pages(struct books *books, enum metric metric, const struct space *space,
		     const struct holding *holding);
/* All that a space maps, as `virtual`. */
void books_add_regions(struct books *books, const struct space *space);
/* Takes back all that was added for a space as `resident` or `virtual`. */
void books_clear(struct books *books, enum metric metric, uint32_t space);

/* The pages that a space starts with are inherited. */
void books_note_fork(struct books *books, uint32_t space);
void books_forget_fork(struct books *books, uint32_t space);
/* Whether there were so many forks that some inherited pages pass for a child's own. */
bool books_have_blurred_forks(const struct books *books);

/* Books to the next stop all that has changed since the last. */
void books_close_stop(struct books *books);

uint64_t books_entry_count(const struct books *books);
void books_write(const struct books *books, struct pruned_tree *pruned, struct json *json);
