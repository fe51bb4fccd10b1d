/* `rising` and `services` in a JSON report. */
#pragma once

#include "report/encode/json.h"

/* `trends` are of struct service_trend. */
void services_write_json(struct json *json, const GArray *trends);
