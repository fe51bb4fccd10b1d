/* What the recorder must know of an interpreted language. Each is a file here and one in bpf/. */
#pragma once

#include "symbols/files/bytes.h"
#include "symbols/files/symbol_source.h"
#include "symbols/scripts/interpreter.h"

struct language {
	const char *module;	     /* of its frames, in a trace */
	const char *unread, *deeper; /* the labels of frames that are left out */
	const char *symbol;	     /* which each of its interpreters defines */
	const char *section;	     /* which tells of one that does not export that */
	void (*identify)(struct interpreter *interpreter, const struct symbol_source *source);
	/* The line of a frame's position, or 0. */
	int64_t (*line_at)(unsigned version, struct byte_reader table, int64_t first_line,
			   int64_t position);
};

extern const struct language python_language;

/* By enum script_language. Null for LANGUAGE_NONE, and for any other number. */
const struct language *language_of(unsigned number);
