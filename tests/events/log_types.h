/* What an event log keeps of each event, and under which names. */
#pragma once

#include "log.h"

enum notation { NOTATION_UNSIGNED, NOTATION_HEX, NOTATION_SIGNED, NOTATION_TEXT };

/* `count` values of `size` bytes, `stride` apart. A text is one value. */
struct log_field {
	const char *name;
	enum notation notation;
	size_t offset, size, count, stride;
};

#define MAX_LOG_FIELDS 12

struct log_type {
	const char *name;
	size_t size;
	const char *const *causes; /* CALL_COUNT of them, or NULL for a type without */
	struct log_field fields[MAX_LOG_FIELDS]; /* ended by one without a name */
};

/* Room for a region's file name, which follows it. */
#define FILE_NAME_BYTES 256

extern const struct log_field log_head_fields[];
extern const struct log_type log_types[LOG_TYPES];
