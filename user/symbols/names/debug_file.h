/* Finds separate debug files. The worker cannot open files, so it asks the recorder for each. */
#pragma once

#include <elfutils/libdwfl.h>

#include "symbols/names/protocol.h"

struct debug_search {
	int socket;
	const struct name_request *request;
};

/* libdwfl's find_debuginfo callback. The module's user data is a struct debug_search. */
int debug_file_find(Dwfl_Module *module, void **user_data, const char *module_name, Dwarf_Addr base,
		    const char *file_name, const char *link, GElf_Word crc, char **found_name);

/* Whether the file has that build ID, in hexadecimal. Any file matches an empty one. */
bool has_build_id(int fd, const char *build_id);
