/* The formats of `history`. */
#pragma once

#include <stdio.h>

#include "query/history/history.h"

/* With `stacks`, each entry has its whole stack and not only its call site. */
typedef bool history_writer(struct trace *trace, const struct selection *selection,
			    const struct history_query *query, bool stacks, FILE *out,
			    GError **error);

history_writer history_write_text;
history_writer history_write_json;
