/* Finds the very file that a process has mapped. */
#pragma once

#include "symbols/files/elf_layout.h"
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
 * copied into a file of its own. The hashes that the mapping lacks are filled in.
 */
int mapped_file_open(struct code_mapping *mapping, const struct code_view *view,
		     const struct root_set *roots, struct root **root);

/* Whether the pages that were hashed tell a file with this layout from any other build. */
bool mapped_file_hashes_suffice(const struct file_version *version,
				const struct elf_layout *layout);
/* Whether an open file still holds what was mapped. `*checked` is its ctime when it last did. */
bool mapped_file_is_intact(int fd, struct code_mapping *mapping, int64_t *checked);

/* A descriptor for reading a copy in memory, or -1. */
int mapped_file_copy(int fd, size_t size);
