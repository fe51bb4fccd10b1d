/* Looks symbols up by name in one table of a file, which is read whole. */
#pragma once

#include <elf.h>

#include "symbols/files/elf_layout.h"

/* Start with the first two, and zeros. */
struct symbol_source {
	int fd;
	const struct elf_layout *layout;
	const struct elf_symbols *parts;
	void *table, *names; /* or null */
};

/* Turns to one of the layout's tables. False if that does not define `name`. */
bool symbol_source_open(struct symbol_source *source, const struct elf_symbols *parts,
			const char *name);
void symbol_source_close(struct symbol_source *source);

bool symbol_source_has_section(const struct symbol_source *source, const char *name);
bool symbol_source_find(const struct symbol_source *source, const char *name, Elf64_Sym *symbol);
/* The value that a variable has in the file. */
bool symbol_source_read(const struct symbol_source *source, const char *name, void *value,
			size_t size);
