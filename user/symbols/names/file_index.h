/* ELF files by the build ID that they carry, whatever they are called. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct indexed_file {
	char *path;
	unsigned worth; /* DWARF counts for more than a symbol table */
};

struct file_index;

struct file_index *file_index_create(void);
void file_index_destroy(struct file_index *index);

/* False unless it is a regular file that can be read and has a build ID. */
bool file_index_add_file(struct file_index *index, const char *path);
/* A file, or all below a folder. Below it, links are followed only to files. */
bool file_index_add_tree(struct file_index *index, const char *path, GError **error);

/* Of struct indexed_file, the worthiest first; or null. */
const GArray *file_index_find(const struct file_index *index, const char *build_id);

/* Whether untrusted text is hexadecimal, and so harmless in a path or as an argument. */
bool is_build_id(const char *text);
