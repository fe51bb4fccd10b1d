/* What a workload tells its test, over an inherited socket. The same in 32-bit programs. */
#pragma once

#include <stdint.h>

#define PAGE ((size_t)4096)
#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1)
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define HUGE_PAGE (2 * MIB)

/* The environment variable that holds the socket's descriptor. */
#define CHANNEL_VARIABLE "LIVE_CHANNEL"

enum note_type {
	NOTE_OWNER,  /* `name` made the resident pages of the range resident */
	NOTE_MAPPER, /* `name` mapped the range */
	NOTE_HOLD,   /* the sender has made the mark `name`, and waits for one byte */
};

struct note {
	uint64_t type, start, length;
	char name[64];
};
