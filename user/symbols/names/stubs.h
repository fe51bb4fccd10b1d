/* The extents and names that only machine code gives: of PLT stubs, and of labels without a size.
 */
#pragma once

#include <gelf.h>
#include <glib.h>

/* What a stub jumps to: a symbol, or the function that `resolver` chooses. Neither may be known. */
struct stub {
	uint64_t start, end;
	const char *symbol; /* it lasts as long as the Elf */
	uint64_t resolver;
};

/* Of struct stub. They cover the file's PLT sections. */
GArray *stubs_find(Elf *elf);

/* The end of the code that surely belongs to a label in that section. */
uint64_t label_end(Elf *elf, Elf_Scn *section, uint64_t label);
