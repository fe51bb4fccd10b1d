/*
 * libdw allocates by register number and by remembered state, so a few hostile bytes could cost
 * gigabytes, and it wants a whole .eh_frame in memory. It is therefore shown a tiny ELF image that
 * holds only the checked instructions of one function.
 */
#include "symbols/unwind/cfi.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>

#include "arch/processor.h"

#define MAX_REGISTER 127
#define MAX_REMEMBERED 16
#define MAX_EXPRESSION 64
#define SECTION_NAMES "\0.eh_frame"

/* r: a register; n: a LEB128 number; e: an expression; a digit: that many bytes. */
static const char *const operands[DW_CFA_advance_loc] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "e",
	[DW_CFA_expression] = "re",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "re",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static bool skip_operand(struct byte_reader *reader, char kind)
{
	uint64_t value;

	if (g_ascii_isdigit(kind))
		return skip_bytes(reader, g_ascii_digit_value(kind));
	if (!read_leb128(reader, &value))
		return false;
	if (kind == 'e')
		return value <= MAX_EXPRESSION && skip_bytes(reader, value);
	return kind == 'n' || value <= MAX_REGISTER;
}

static bool is_harmless(struct byte_reader reader, int max_remembered)
{
	int remembered = 0;

	for (uint64_t opcode; read_fixed(&reader, 1, &opcode);) {
		const char *kinds = (opcode & DW_CFA_restore) == DW_CFA_offset ? "n" : "";

		if (opcode < G_N_ELEMENTS(operands))
			kinds = operands[opcode];
		remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		if (!kinds || remembered < 0 || remembered > max_remembered)
			return false;
		for (; *kinds; kinds++)
			if (!skip_operand(&reader, *kinds))
				return false;
	}
	return true;
}

struct image_header {
	Elf64_Ehdr elf;
	Elf64_Shdr sections[3];
	char names[16];
};

static void append_entry(GByteArray *image, const void *header, size_t header_size,
			 struct byte_reader instructions)
{
	uint32_t length = header_size + (instructions.end - instructions.next);

	g_byte_array_append(image, (const uint8_t *)&length, sizeof(length));
	g_byte_array_append(image, header, header_size);
	g_byte_array_append(image, instructions.next, instructions.end - instructions.next);
}

static void append_frames(GByteArray *image, const struct frame_description *description)
{
	struct __attribute__((packed)) {
		uint32_t id;
		uint8_t version, augmentation, code_alignment, data_alignment, return_column;
	} cie = {0,
		 1,
		 '\0',
		 INSTRUCTION_ALIGNMENT,
		 description->data_alignment & 0x7f,
		 description->return_column};

	append_entry(image, &cie, sizeof(cie), description->initial);

	struct __attribute__((packed)) {
		uint32_t back;
		uint64_t start, size;
	} fde = {image->len - sizeof(struct image_header) + 4, 0, description->size};

	append_entry(image, &fde, sizeof(fde), description->instructions);
}

/* The function is placed at address 0. The class only sets the size of that address. */
static GByteArray *build_image(const struct frame_description *description)
{
	GByteArray *image = g_byte_array_set_size(g_byte_array_new(), sizeof(struct image_header));

	append_frames(image, description);

	struct image_header header = {
		.elf = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				    EV_CURRENT},
			.e_type = ET_EXEC,
			.e_machine = processor_elf_machine(description->is_32_bit),
			.e_version = EV_CURRENT,
			.e_shoff = offsetof(struct image_header, sections),
			.e_shentsize = sizeof(Elf64_Shdr),
			.e_shnum = G_N_ELEMENTS(header.sections),
			.e_shstrndx = 1},
		.sections[1] = {.sh_type = SHT_STRTAB,
				.sh_offset = offsetof(struct image_header, names),
				.sh_size = sizeof(SECTION_NAMES)},
		.sections[2] = {.sh_name = 1,
				.sh_type = SHT_PROGBITS,
				.sh_offset = sizeof(header),
				.sh_size = image->len - sizeof(header)},
		.names = SECTION_NAMES,
	};

	memcpy(image->data, &header, sizeof(header));
	return image;
}

struct cfi_row cfi_row_create(const struct frame_description *description, uint64_t address)
{
	struct cfi_row row = {0};

	if (description->data_alignment < -64 || description->data_alignment > 63 ||
	    description->return_column > MAX_REGISTER || !is_harmless(description->initial, 0) ||
	    !is_harmless(description->instructions, MAX_REMEMBERED))
		return row;

	GByteArray *image = build_image(description);

	row.elf = elf_memory((char *)image->data, image->len);
	row.image = g_byte_array_free(image, false);
	row.cfi = dwarf_getcfi_elf(row.elf);
	if (dwarf_cfi_addrframe(row.cfi, address - description->start, &row.frame) != 0)
		row.frame = NULL;
	return row;
}

void cfi_row_destroy(struct cfi_row *row)
{
	free(row->frame);
	dwarf_cfi_end(row->cfi);
	elf_end(row->elf);
	g_free(row->image);
}
