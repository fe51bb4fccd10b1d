/* Cgroups and OOM kills in the text report. `accounts` are those of accounts_of_report(). */
#pragma once

#include "query/cgroups/account.h"

enum text_place { PLACE_FIRST, PLACE_ALERTS, PLACE_LAST };

/* Appends a paragraph if this is its place, which depends on how much it matters. */
void cgroups_append_text(GString *out, const struct trace *trace, const GArray *accounts,
			 enum text_place place, unsigned columns);
/* A few lines for each of the first kills. */
void kills_append_text(GString *out, const struct cgroups *cgroups, unsigned columns);
