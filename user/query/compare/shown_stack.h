/* The one stack that is shown for a match: the new trace's, with only the details that hold. */
#pragma once

#include "query/compare/matches.h"

typedef struct shown_stack {
	const struct trace *trace; /* whose stacks and locations its frames name */
	GArray *frames;		   /* struct frame, without the leaf; NULL if there is only that */
	struct row row;		   /* without figures */
} ShownStack;

struct shown_stack shown_stack_of(const struct match *match,
				  const struct report *const sides[SIDE_COUNT],
				  struct functions *all);
void shown_stack_clear(struct shown_stack *shown);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ShownStack, shown_stack_clear)
