/* Finds separate debug files. The worker cannot open files, so it asks the recorder for each. */
#pragma once

#include <elfutils/libdwfl.h>

#include "symbols/names/debug_sections.h"
#include "symbols/names/protocol.h"

/* For one file of code. Start with the first three fields, and zeros. */
struct debug_search {
	int socket;
	const struct name_request *request; /* the one being answered */
	Elf *elf;
	bool sought_file, sought_package;
	int fd; /* of its debug file, or -1 */
	struct debug_sections *shared, *package;
};

void debug_search_finish(struct debug_search *search);

/* libdwfl's find_debuginfo callback. The module's user data is a struct debug_search. */
int debug_file_find(Dwfl_Module *module, void **user_data, const char *module_name, Dwarf_Addr base,
		    const char *file_name, const char *link, GElf_Word crc, char **found_name);

/*
 * The DWARF in the file itself, which is open as `fd`, or in its debug file; or null. `bias` is set
 * to what the file's addresses add to it. It must be destroyed before the search is finished.
 */
struct debug_sections *debug_file_dwarf(struct debug_search *search, int fd, uint64_t *bias);

/* The .dwp file beside the file, which stays the search's; or null. */
const struct debug_sections *debug_file_package(struct debug_search *search);

#define SPLIT_FILE_PLACES 6

/* What is in one of the places where a .dwo file may be, or null. `directory` is the compiler's. */
struct debug_sections *debug_file_split(const struct debug_search *search, const char *directory,
					const char *name, unsigned place);
