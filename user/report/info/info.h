/* What a trace holds: its target, processes and marks, and how complete it is. */
#pragma once

#include <stdio.h>

#include "report/replay/selection.h"

bool info_write_text(struct trace *trace, const struct selection *selection, FILE *out,
		     GError **error);
bool info_write_json(struct trace *trace, const struct selection *selection, FILE *out,
		     GError **error);
