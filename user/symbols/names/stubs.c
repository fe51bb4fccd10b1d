#include "symbols/names/stubs.h"

#include <string.h>

#include "arch/instruction.h"

/* A branch that goes further is taken for a tail call. */
#define LONGEST_BRANCH 512

struct section_code {
	const Elf_Data *data;
	uint64_t start, end;
	bool is_32_bit;
};

static struct section_code code_of(Elf *elf, Elf_Scn *section)
{
	Elf_Data *data = elf_rawdata(section, NULL);
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return (struct section_code){0};
	return (struct section_code){data, header.sh_addr, header.sh_addr + data->d_size,
				     gelf_getclass(elf) == ELFCLASS32};
}

static struct instruction instruction_at(const struct section_code *code, uint64_t address)
{
	uint8_t bytes[2 * CODE_MARGIN];
	size_t offset = address - code->start, before = MIN(offset, CODE_MARGIN);

	memset(bytes, TRAP_BYTE, sizeof(bytes));
	memcpy(bytes + CODE_MARGIN - before, (const uint8_t *)code->data->d_buf + offset - before,
	       before + MIN(code->end - address, CODE_MARGIN));
	return instruction_decode(bytes + CODE_MARGIN, address, code->is_32_bit);
}

uint64_t label_end(Elf *elf, Elf_Scn *section, uint64_t label)
{
	const struct section_code code = code_of(elf, section);
	uint64_t at = label;

	for (uint64_t reached = label; at <= reached && at >= code.start && at < code.end;) {
		struct instruction instruction = instruction_at(&code, at);

		at += instruction.length;
		if (instruction.operation == OP_BRANCH && instruction.target - at < LONGEST_BRANCH)
			reached = MAX(reached, instruction.target);
		/* A call may never return. */
		if (instruction.operation < OP_CALL || instruction.operation == OP_BRANCH)
			reached = MAX(reached, at);
	}
	return at;
}

struct stub_search {
	Elf *elf;
	GArray *stubs;
	GHashTable *by_slot; /* a stub's index, plus one */
	uint64_t table;	     /* the address of the global offset table */
};

/* A stub lasts until the next one. What comes before the first leads to the loader. */
static void find_stubs_in(struct stub_search *search, Elf_Scn *section)
{
	const struct section_code code = code_of(search->elf, section);
	struct stub stub = {code.start, code.end, NULL, 0};
	uint64_t start = code.start;

	g_array_append_val(search->stubs, stub);
	for (uint64_t at = code.start; at < code.end;) {
		struct instruction instruction = instruction_at(&code, at);

		if (instruction.operation == OP_JUMP_SLOT && !instruction.offset) {
			uint64_t slot = instruction.target +
					(instruction.base == NO_REGISTER ? 0 : search->table);

			stub.start = start;
			g_array_append_val(search->stubs, stub);
			g_hash_table_insert(
				search->by_slot,
				GSIZE_TO_POINTER(code.is_32_bit ? (uint32_t)slot : slot),
				GUINT_TO_POINTER(search->stubs->len));
		}
		if (instruction.operation >= OP_JUMP ||
		    (instruction.operation == OP_PADDING && at == start))
			start = at + instruction.length;
		at += instruction.length;
	}
}

static bool read_relocation(Elf_Data *data, const GElf_Shdr *header, int index, GElf_Rela *entry)
{
	GElf_Rel plain;

	if (header->sh_type == SHT_RELA)
		return gelf_getrela(data, index, entry);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*entry = (GElf_Rela){plain.r_offset, plain.r_info, 0};
	return true;
}

static void name_stubs(const struct stub_search *search, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *symbols = elf_getscn(search->elf, header->sh_link);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr symbols_header;
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; read_relocation(data, header, i, &entry); i++) {
		guint found = GPOINTER_TO_UINT(
			g_hash_table_lookup(search->by_slot, GSIZE_TO_POINTER(entry.r_offset)));
		struct stub *stub =
			found ? &g_array_index(search->stubs, struct stub, found - 1) : NULL;

		if (stub && !GELF_R_SYM(entry.r_info))
			stub->resolver = entry.r_addend;
		else if (stub && gelf_getshdr(symbols, &symbols_header) &&
			 gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info),
				     &symbol))
			stub->symbol =
				elf_strptr(search->elf, symbols_header.sh_link, symbol.st_name);
	}
}

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;
	const char *name = gelf_getshdr(section, header) && elf_getshdrstrndx(elf, &names) == 0
				   ? elf_strptr(elf, names, header->sh_name)
				   : NULL;

	return name ? name : "";
}

GArray *stubs_find(Elf *elf)
{
	static const char *const tables[] = {".plt",	 ".plt.sec", ".plt.got",
					     ".plt.bnd", ".iplt",    NULL};
	g_autoptr(GHashTable) by_slot = g_hash_table_new(NULL, NULL);
	struct stub_search search = {elf, g_array_new(false, false, sizeof(struct stub)), by_slot,
				     0};
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = section_name(elf, section, &header);

		if (g_str_equal(name, ".got.plt") || (g_str_equal(name, ".got") && !search.table))
			search.table = header.sh_addr;
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (g_strv_contains(tables, section_name(elf, section, &header)))
			find_stubs_in(&search, section);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			name_stubs(&search, section, &header);
	return search.stubs;
}
