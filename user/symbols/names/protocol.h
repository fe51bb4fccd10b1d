/* What the recorder and its sandboxed worker say to each other, a datagram at a time. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "symbols/files/elf_layout.h"
#include "symbols/sandbox/message.h"

#define REQUEST_MAX_ADDRESSES 256
#define ANSWER_MAX_LINES 48
#define ANSWER_MAX_TEXT 1024
#define MESSAGE_MAX_SIZE (ANSWER_MAX_LINES * (2 * ANSWER_MAX_TEXT + 32))
/* Function, file and line, innermost first. Names need not be UTF-8. */
#define ANSWER_TYPE "a(ayayu)"

/* A file that kills the worker or makes it miss its deadline is tried again with the next. */
enum name_sources {
	SOURCES_ALL,
	SOURCES_SYMBOL_TABLES,
	SOURCES_OWN_SYMBOL_TABLE, /* no separate debug file */
	SOURCES_NONE,
};

/* It comes with the file's descriptor, and gets one MESSAGE_ANSWER for each address. */
struct name_request {
	uint64_t serial; /* the same for the same file */
	enum name_sources sources;
	struct elf_layout layout;
	char path[PATH_MAX];
	size_t count;
	uint64_t addresses[REQUEST_MAX_ADDRESSES];
};

/* The last byte of each message from the worker. All but an answer get a byte, with any file. */
enum message_kind {
	MESSAGE_ANSWER,
	MESSAGE_OPEN_IN_PROCESS_ROOT, /* after a path */
	MESSAGE_OPEN_IN_OWN_ROOT,     /* after a path */
	MESSAGE_FETCH,		      /* after a build ID */
};
