/* What a trace holds: its target, processes and marks, and how complete it is. */
#pragma once

#include <stdio.h>

#include "query/replay/instant.h"

/* Both need instants_find() done. */
void info_write_text(const struct instants *instants, FILE *out);
void info_write_json(const struct instants *instants, FILE *out);
