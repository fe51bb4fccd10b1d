#include "symbols/files/elf_layout.h"

#include <gelf.h>
#include <glib.h>
#include <string.h>

#include "sampler.h"
#include "symbols/files/bytes.h"
#include "symbols/files/go_table.h"

/* libelf reads each of these whole. */
#define MAX_PROGRAM_HEADERS 256
#define MAX_SECTIONS 1024
#define MAX_NOTES_SIZE 4096
#define MAX_TABLE_SIZE 65536

bool format_build_id(char text[BUILD_ID_TEXT_SIZE], const uint8_t *bytes, size_t size)
{
	if (size > BUILD_ID_TEXT_SIZE / 2)
		return false;
	for (size_t i = 0; i < size; i++)
		g_snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

static void read_sampler_note(struct elf_layout *layout, const uint8_t *bytes, uint64_t address)
{
	struct sampler_note note;

	memcpy(&note, bytes, sizeof(note));
	layout->sampler.probe = address + offsetof(struct sampler_note, probe) + note.probe;
	layout->sampler.state = address + offsetof(struct sampler_note, state) + note.state;
}

static bool is_note(const GElf_Nhdr *note, const uint8_t *name, const char *wanted, uint32_t type)
{
	return note->n_type == type && note->n_namesz == strlen(wanted) + 1 &&
	       memcmp(name, wanted, note->n_namesz) == 0;
}

static void read_notes(struct elf_layout *layout, Elf *elf, const struct elf_part *part,
		       uint64_t alignment)
{
	Elf_Data *notes =
		elf_getdata_rawchunk(elf, (int64_t)part->offset, MIN(part->size, MAX_NOTES_SIZE),
				     alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	size_t next = 0, name, value;
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &value))) {
		const uint8_t *bytes = notes->d_buf;

		if (!layout->build_id[0] &&
		    is_note(&note, bytes + name, ELF_NOTE_GNU, NT_GNU_BUILD_ID))
			format_build_id(layout->build_id, bytes + value, note.n_descsz);
		else if (is_note(&note, bytes + name, SAMPLER_NOTE_NAME, SAMPLER_NOTE_TYPE) &&
			 note.n_descsz == sizeof(struct sampler_note))
			read_sampler_note(layout, bytes + value, part->address + value);
	}
}

static void read_segments(struct elf_layout *layout, Elf *elf, int count)
{
	GElf_Phdr segment;

	for (int i = 0; i < count && gelf_getphdr(elf, i, &segment); i++) {
		struct elf_part part = {segment.p_vaddr, segment.p_offset, segment.p_filesz};

		if (segment.p_type == PT_LOAD && layout->segment_count < ELF_MAX_SEGMENTS)
			layout->segments[layout->segment_count++] = part;
		else if (segment.p_type == PT_GNU_EH_FRAME)
			layout->eh_frame_hdr = part;
		else if (segment.p_type == PT_NOTE)
			read_notes(layout, elf, &part, segment.p_align);
	}
}

static void read_sections(struct elf_layout *layout, Elf *elf, size_t names)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, names), &header) || header.sh_size > MAX_TABLE_SIZE ||
	    (header.sh_flags & SHF_COMPRESSED))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		struct elf_part part = {header.sh_addr, header.sh_offset, header.sh_size};

		if (!name)
			continue;
		if (g_str_equal(name, ".eh_frame"))
			layout->eh_frame = part;
		else if (g_str_equal(name, ".text"))
			layout->text = part;
		else if (g_str_has_suffix(name, ".gopclntab"))
			layout->go_table = part;
		else if (g_str_equal(name, ".go.module") ||
			 (g_str_equal(name, ".noptrdata") && !layout->go_data.size))
			layout->go_data = part;
		else if (g_str_equal(name, ".rela.dyn"))
			layout->relocations = part;
		else if (g_str_has_suffix(name, "debug_info") ||
			 g_str_has_suffix(name, "debug_str"))
			layout->has_dwarf = true;
		else if (header.sh_type == SHT_SYMTAB)
			layout->has_symbol_table = true;
		else if (header.sh_type == SHT_NOTE && !layout->build_id[0])
			read_notes(layout, elf, &part, header.sh_addralign);
	}
}

void elf_layout_read(struct elf_layout *layout, int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} raw;

	*layout = (struct elf_layout){0};
	if (!read_at(fd, &raw, sizeof(raw), 0) || memcmp(raw.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	layout->is_elf = true;
	layout->is_32_bit = raw.wide.e_ident[EI_CLASS] == ELFCLASS32;

	/* Only object files have extended numbering, by which libelf would allocate gigabytes. */
	if (layout->is_32_bit ? raw.narrow.e_shoff && !raw.narrow.e_shnum
			      : raw.wide.e_shoff && !raw.wide.e_shnum)
		return;

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;

	if (gelf_getehdr(elf, &header) && header.e_phnum <= MAX_PROGRAM_HEADERS) {
		layout->entry = header.e_entry;
		read_segments(layout, elf, header.e_phnum);
		if (header.e_shnum <= MAX_SECTIONS)
			read_sections(layout, elf, header.e_shstrndx);
		go_table_locate(layout, fd);
	}
	elf_end(elf);
}

uint64_t elf_layout_address(const struct elf_layout *layout, uint64_t offset)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct elf_part *segment = &layout->segments[i];

		if (offset - segment->offset < segment->size)
			return segment->address + (offset - segment->offset);
	}
	return offset;
}

struct elf_part elf_layout_part(const struct elf_layout *layout, uint64_t address)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct elf_part *segment = &layout->segments[i];
		uint64_t skipped = address - segment->address;

		if (skipped < segment->size)
			return (struct elf_part){address, segment->offset + skipped,
						 segment->size - skipped};
	}
	return (struct elf_part){0};
}
