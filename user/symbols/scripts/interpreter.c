#include <glib.h>

#include "symbols/scripts/language.h"

/* libelf reads a table whole. An interpreter's has well under 1 MiB. */
#define MAX_TABLE_BYTES (16U << 20)
#define MAX_SECTION_NAMES_BYTES 65536
#define MAX_SECTIONS 1024

struct symbol_source {
	int fd;
	const struct elf_layout *layout;
	Elf_Data *symbols, *names;
};

const struct language *language_of(unsigned number)
{
	static const struct language *const languages[LANGUAGE_COUNT] = {
		[LANGUAGE_PYTHON] = &python_language,
	};

	return number < LANGUAGE_COUNT ? languages[number] : NULL;
}

bool symbol_source_find(const struct symbol_source *source, const char *name, GElf_Sym *symbol)
{
	size_t size = strlen(name) + 1;

	for (int i = 0; source->names && gelf_getsym(source->symbols, i, symbol); i++)
		if (symbol->st_shndx != SHN_UNDEF &&
		    symbol->st_name + size <= source->names->d_size &&
		    !memcmp((const char *)source->names->d_buf + symbol->st_name, name, size))
			return true;
	return false;
}

bool symbol_source_read(const struct symbol_source *source, const char *name, void *value,
			size_t size)
{
	struct elf_part part;
	GElf_Sym symbol;

	if (!symbol_source_find(source, name, &symbol))
		return false;
	part = elf_layout_part(source->layout, symbol.st_value);
	return part.size >= size && read_at(source->fd, value, size, part.offset);
}

static Elf_Data *read_table(Elf_Scn *section, uint64_t limit)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > limit ||
	    header.sh_type == SHT_NOBITS)
		return NULL;
	return elf_getdata(section, NULL);
}

static bool has_text(const Elf_Data *names, const char *text)
{
	return names && names->d_buf && memmem(names->d_buf, names->d_size, text, strlen(text) + 1);
}

/* Most files do not even mention the symbol, and then their symbols are not read. */
static bool open_table(struct symbol_source *source, Elf *elf, uint32_t type, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	do
		section = elf_nextscn(elf, section);
	while (gelf_getshdr(section, &header) && header.sh_type != type);
	source->names =
		section ? read_table(elf_getscn(elf, header.sh_link), MAX_TABLE_BYTES) : NULL;
	source->symbols =
		has_text(source->names, name) ? read_table(section, MAX_TABLE_BYTES) : NULL;
	return symbol_source_find(source, name, &symbol);
}

struct interpreter interpreter_identify(int fd, const struct elf_layout *layout)
{
	Elf *elf = layout->segment_count ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	struct symbol_source source = {.fd = fd, .layout = layout};
	struct interpreter interpreter = {0};
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header) || header.e_shnum > MAX_SECTIONS)
		g_clear_pointer(&elf, elf_end);
	for (unsigned i = LANGUAGE_NONE + 1; elf && i < LANGUAGE_COUNT && !*interpreter.name; i++) {
		const struct language *language = language_of(i);

		if (!open_table(&source, elf, SHT_DYNSYM, language->symbol)) {
			if (!has_text(read_table(elf_getscn(elf, header.e_shstrndx),
						 MAX_SECTION_NAMES_BYTES),
				      language->section))
				continue;
			open_table(&source, elf, SHT_SYMTAB, language->symbol);
		}
		language->identify(&interpreter, &source);
		if (!interpreter.unread && layout->is_32_bit)
			interpreter.unread = "it is a 32-bit build";
		interpreter.language = interpreter.unread ? LANGUAGE_NONE : i;
	}
	elf_end(elf);
	return interpreter;
}
