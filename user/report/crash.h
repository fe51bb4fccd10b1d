/* Crashes, in the text and JSON reports. */
#pragma once

#include "query/crash.h"
#include "report/encode/json.h"

/* Appends a paragraph for each crash of the selected processes, and nothing if there is none. */
void crashes_append_text(GString *out, const struct trace *trace, const struct crashes *crashes);
/* Writes the member "crashes". */
void crashes_write_json(struct json *json, const struct trace *trace,
			const struct crashes *crashes);
