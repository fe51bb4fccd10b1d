/* The page's figures: how many pages each account gains and loses from stop to stop. */
#pragma once

#include "report/format.h"
#include "report/page/roster.h"
#include "report/page/stack_tree.h"

struct books;

/* Becomes the replay's observer. The replay needs REPLAY_THREADS. */
struct books *books_create(const struct report *report, struct replay *replay,
			   const struct roster *roster, struct stack_tree *tree);
void books_destroy(struct books *books);

/* Call it after each step of the replay. */
void books_follow(struct books *books, const struct change *change);

/* Counts anew what a space holds and maps. Returns the regions and runs that it visited. */
uint64_t books_count_space(struct books *books, const struct space *space, bool *guessed);
void books_end_space(struct books *books, uint32_t space);
/* Books to the next stop all that has changed since the last. */
void books_close_stop(struct books *books);

uint64_t books_entry_count(const struct books *books);
void books_write(const struct books *books, struct pruned_tree *pruned, struct json *json);
