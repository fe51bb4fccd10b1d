#include "symbols/files/symbol_source.h"

#include <glib.h>

#include "symbols/files/bytes.h"

/* An interpreter's or an allocator's table has well under 1 MiB. */
#define MAX_TABLE_BYTES (16U << 20)

static Elf64_Sym symbol_at(const struct symbol_source *source, size_t index)
{
	if (!source->layout->is_32_bit)
		return ((const Elf64_Sym *)source->table)[index];

	Elf32_Sym narrow = ((const Elf32_Sym *)source->table)[index];

	return (Elf64_Sym){.st_name = narrow.st_name,
			   .st_info = narrow.st_info,
			   .st_shndx = narrow.st_shndx,
			   .st_value = narrow.st_value,
			   .st_size = narrow.st_size};
}

bool symbol_source_find(const struct symbol_source *source, const char *name, Elf64_Sym *symbol)
{
	size_t row = source->layout->is_32_bit ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);

	for (size_t i = 0; source->table && i < source->parts->table.size / row; i++) {
		*symbol = symbol_at(source, i);
		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < source->parts->names.size &&
		    g_str_equal((const char *)source->names + symbol->st_name, name))
			return true;
	}
	return false;
}

bool symbol_source_read(const struct symbol_source *source, const char *name, void *value,
			size_t size)
{
	struct elf_part part;
	Elf64_Sym symbol;

	if (!symbol_source_find(source, name, &symbol))
		return false;
	part = elf_layout_part(source->layout, symbol.st_value);
	return part.size >= size && read_at(source->fd, value, size, part.offset);
}

/* The part's bytes if they have that text, or null. */
static void *read_with_text(int fd, const struct elf_part *part, const char *text)
{
	g_autofree void *bytes = elf_part_read(fd, part, MAX_TABLE_BYTES);

	return bytes && memmem(bytes, part->size, text, strlen(text) + 1) ? g_steal_pointer(&bytes)
									  : NULL;
}

void symbol_source_close(struct symbol_source *source)
{
	g_clear_pointer(&source->table, g_free);
	g_clear_pointer(&source->names, g_free);
}

/* Most files do not even mention the symbol, and then their symbols are not read. */
bool symbol_source_open(struct symbol_source *source, const struct elf_symbols *parts,
			const char *name)
{
	Elf64_Sym symbol;

	symbol_source_close(source);
	source->parts = parts;
	source->names = read_with_text(source->fd, &parts->names, name);
	if (source->names)
		source->table = elf_part_read(source->fd, &parts->table, MAX_TABLE_BYTES);
	return symbol_source_find(source, name, &symbol);
}

bool symbol_source_has_section(const struct symbol_source *source, const char *name)
{
	g_autofree void *names = read_with_text(source->fd, &source->layout->section_names, name);

	return names;
}
