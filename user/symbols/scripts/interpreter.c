#include <glib.h>

#include "symbols/scripts/language.h"

/* A table is read whole. An interpreter's has well under 1 MiB. */
#define MAX_TABLE_BYTES (16U << 20)

struct symbol_source {
	int fd;
	const struct elf_layout *layout;
	const struct elf_symbols *parts;
	void *table, *names; /* or null */
};

const struct language *language_of(unsigned number)
{
	static const struct language *const languages[LANGUAGE_COUNT] = {
		[LANGUAGE_PYTHON] = &python_language,
	};

	return number < LANGUAGE_COUNT ? languages[number] : NULL;
}

static Elf64_Sym symbol_at(const struct symbol_source *source, size_t index)
{
	if (!source->layout->is_32_bit)
		return ((const Elf64_Sym *)source->table)[index];

	Elf32_Sym narrow = ((const Elf32_Sym *)source->table)[index];

	return (Elf64_Sym){.st_name = narrow.st_name,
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

static void close_table(struct symbol_source *source)
{
	g_clear_pointer(&source->table, g_free);
	g_clear_pointer(&source->names, g_free);
}

/* Most files do not even mention the symbol, and then their symbols are not read. */
static bool open_table(struct symbol_source *source, const struct elf_symbols *parts,
		       const char *name)
{
	Elf64_Sym symbol;

	close_table(source);
	source->parts = parts;
	source->names = read_with_text(source->fd, &parts->names, name);
	if (source->names)
		source->table = elf_part_read(source->fd, &parts->table, MAX_TABLE_BYTES);
	return symbol_source_find(source, name, &symbol);
}

struct interpreter interpreter_identify(int fd, const struct elf_layout *layout)
{
	struct symbol_source source = {.fd = fd, .layout = layout};
	struct interpreter interpreter = {0};

	if (!layout->segment_count)
		return interpreter;
	for (unsigned i = LANGUAGE_NONE + 1; i < LANGUAGE_COUNT && !*interpreter.name; i++) {
		const struct language *language = language_of(i);

		if (!open_table(&source, &layout->dynamic_symbols, language->symbol)) {
			g_autofree void *sections =
				read_with_text(fd, &layout->section_names, language->section);

			if (!sections)
				continue;
			open_table(&source, &layout->symbols, language->symbol);
		}
		language->identify(&interpreter, &source);
		if (!interpreter.unread && layout->is_32_bit)
			interpreter.unread = "it is a 32-bit build";
		interpreter.language = interpreter.unread ? LANGUAGE_NONE : i;
	}
	close_table(&source);
	return interpreter;
}
