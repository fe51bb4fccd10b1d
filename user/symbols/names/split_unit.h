/* With -gsplit-dwarf a program keeps only lines. Its functions are in .dwo files, or in a .dwp. */
#pragma once

#include "symbols/names/debug_file.h"

struct split_unit {
	struct debug_sections *file; /* null if it is in the package */
	struct debug_sections *sections;
	Dwarf_Die die;
	Dwarf_Addr base; /* which its lists of ranges count from */
	bool is_stale;	 /* for its user to set */
};

/* The rest of a unit in `program`. Null if it has none, or none with its ID is found. */
struct split_unit *split_unit_find(struct debug_search *search,
				   const struct debug_sections *program, Dwarf_Die *skeleton);
void split_unit_destroy(struct split_unit *split);

/* dwarf_ranges() for one of its DIEs or, with a null `split`, for any other. */
ptrdiff_t split_unit_ranges(const struct split_unit *split, Dwarf_Die *die, ptrdiff_t next,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
