/* Whether a file of code holds an interpreter, and which. */
#pragma once

#include "scripts.h"
#include "symbols/files/elf_layout.h"

struct interpreter {
	char name[16];		    /* "Python 3.11"; empty if the file holds none */
	const char *unread;	    /* why its frames cannot be read, or null */
	uint16_t language, version; /* LANGUAGE_NONE unless they can */
	uint64_t loop, loop_size;   /* the function that runs a script's code */
};

struct interpreter interpreter_identify(int fd, const struct elf_layout *layout);

struct code_map;

/* Whether the code at this address is that of one whose frames can be read. `loop` is as mapped. */
bool code_map_find_interpreter(const struct code_map *map, uint64_t address,
			       struct interpreter *interpreter);
