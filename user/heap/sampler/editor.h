/* Writes to the loaded modules' tables, which are mostly read-only. */
#pragma once

#include "heap/sampler/internal.h"

#pragma GCC visibility push(hidden)

/* Pages with one protection. */
struct span {
	uintptr_t start, end;
	int protection;
};

/* Starts as zeros. */
struct editor {
	struct span open; /* writable for now */
	uintptr_t wanted;
	bool failed; /* it writes nothing more then */
};

void editor_write(struct editor *editor, uintptr_t *word, uintptr_t value);
/* Puts the protection back. */
void editor_close(struct editor *editor);

#pragma GCC visibility pop
