/* Finds the very file that a process has mapped. */
#pragma once

#include "symbols/files/roots.h"
#include "symbols/symbols.h"

/* The process through which a file is reached. */
struct code_view {
	struct code_owner owner;
	struct root *root;
};

bool mapping_is_vdso(const struct code_mapping *mapping);

/*
 * A descriptor for reading, or -1. `*root` is set to where the file's neighbours are. The vDSO is
 * copied into a file of its own.
 */
int mapped_file_open(const struct code_mapping *mapping, const struct code_view *view,
		     const struct root_set *roots, struct root **root);
