/* Has libdw interpret one frame description, which is checked first. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/unwind/eh_frame.h"

/* The rules at one address. */
struct cfi_row {
	Dwarf_Frame *frame; /* null if the description was refused */
	Dwarf_CFI *cfi;
	Elf *elf;
	void *image;
};

struct cfi_row cfi_row_create(const struct frame_description *description, uint64_t address);
void cfi_row_destroy(struct cfi_row *row);
