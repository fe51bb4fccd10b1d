/* Folds the faults that a thread takes between two of its calls, an entry for each call site. */
#pragma once

#include "query/history/history.h"

/* The replay owns it. With `strict`, only neighbours are folded, so that no two change places. */
struct coalescer *coalescer_create(struct replay *replay, bool strict, history_visitor *visit,
				   void *context);

/* Entries reach the visitor in the order that they came, once they can grow no more. */
void coalescer_add(struct coalescer *coalescer, const struct history_entry *entry);
void coalescer_flush(struct coalescer *coalescer);
