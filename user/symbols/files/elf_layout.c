#include "symbols/files/elf_layout.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

#include "sampler.h"
#include "symbols/files/bytes.h"
#include "symbols/files/go_table.h"

/* Each of these is read whole. */
#define MAX_PROGRAM_HEADERS 256
#define MAX_SECTIONS 1024
#define MAX_NOTES_SIZE 4096
#define MAX_TABLE_SIZE 65536
/* How far before a mapping its library may start, and with how many other headers between. */
#define MAX_MEMBER_REACH (128U << 20)
#define MAX_DECOYS 16

/* libelf cannot read a file that starts inside another, unless that is mapped. */
#define EITHER(name)                                                                               \
	union {                                                                                    \
		Elf32_##name narrow;                                                               \
		Elf64_##name wide;                                                                 \
	}
#define FIELD(either, name) (layout->is_32_bit ? (either).narrow.name : (either).wide.name)
#define SIZE(either) (layout->is_32_bit ? sizeof((either).narrow) : sizeof((either).wide))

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

static bool is_note(const Elf64_Nhdr *note, const uint8_t *name, const char *wanted, uint32_t type)
{
	return note->n_type == type && note->n_namesz == strlen(wanted) + 1 &&
	       memcmp(name, wanted, note->n_namesz) == 0;
}

static void read_notes(struct elf_layout *layout, int fd, const struct elf_part *part,
		       uint64_t alignment)
{
	uint64_t size = MIN(part->size, MAX_NOTES_SIZE), mask = alignment == 8 ? 7 : 3;
	uint8_t bytes[MAX_NOTES_SIZE];
	Elf64_Nhdr note;

	if (!read_at(fd, bytes, size, part->offset))
		return;
	for (uint64_t name = sizeof(note); name <= size;) {
		memcpy(&note, bytes + name - sizeof(note), sizeof(note));

		uint64_t value = (name + note.n_namesz + mask) & ~mask;

		if (value + note.n_descsz > size)
			return;
		if (!layout->build_id[0] &&
		    is_note(&note, bytes + name, ELF_NOTE_GNU, NT_GNU_BUILD_ID))
			format_build_id(layout->build_id, bytes + value, note.n_descsz);
		else if (is_note(&note, bytes + name, SAMPLER_NOTE_NAME, SAMPLER_NOTE_TYPE) &&
			 note.n_descsz == sizeof(struct sampler_note))
			read_sampler_note(layout, bytes + value, part->address + value);
		name = ((value + note.n_descsz + mask) & ~mask) + sizeof(note);
	}
}

void *elf_part_read(int fd, const struct elf_part *part, uint64_t limit)
{
	if (!part->size || part->size > limit)
		return NULL;

	g_autofree void *bytes = g_malloc0(part->size + 1);

	return read_at(fd, bytes, part->size, part->offset) ? g_steal_pointer(&bytes) : NULL;
}

static void *read_table(const struct elf_layout *layout, int fd, uint64_t offset, size_t size)
{
	return elf_part_read(fd, &(struct elf_part){0, layout->base + offset, size},
			     MAX_TABLE_SIZE);
}

static void read_segments(struct elf_layout *layout, int fd, uint64_t offset, size_t count)
{
	EITHER(Phdr) row;
	g_autofree uint8_t *table = read_table(layout, fd, offset, count * SIZE(row));

	for (size_t i = 0; table && i < count; i++) {
		memcpy(&row, table + i * SIZE(row), SIZE(row));

		struct elf_part part = {FIELD(row, p_vaddr), layout->base + FIELD(row, p_offset),
					FIELD(row, p_filesz)};
		uint32_t type = FIELD(row, p_type);

		layout->size = MAX(layout->size, FIELD(row, p_offset) + part.size);
		if (type == PT_LOAD && layout->segment_count < ELF_MAX_SEGMENTS) {
			layout->is_code[layout->segment_count] = FIELD(row, p_flags) & PF_X;
			layout->segments[layout->segment_count++] = part;
		} else if (type == PT_GNU_EH_FRAME) {
			layout->eh_frame_hdr = part;
		} else if (type == PT_NOTE) {
			read_notes(layout, fd, &part, FIELD(row, p_align));
		}
	}
}

static Elf64_Shdr section_at(const struct elf_layout *layout, const uint8_t *table, size_t index)
{
	EITHER(Shdr) row;

	memcpy(&row, table + index * SIZE(row), SIZE(row));
	return (Elf64_Shdr){.sh_name = FIELD(row, sh_name),
			    .sh_type = FIELD(row, sh_type),
			    .sh_flags = FIELD(row, sh_flags),
			    .sh_addr = FIELD(row, sh_addr),
			    .sh_offset = FIELD(row, sh_offset),
			    .sh_size = FIELD(row, sh_size),
			    .sh_link = FIELD(row, sh_link),
			    .sh_addralign = FIELD(row, sh_addralign)};
}

static struct elf_part part_of(const struct elf_layout *layout, Elf64_Shdr header)
{
	return (struct elf_part){header.sh_addr, layout->base + header.sh_offset, header.sh_size};
}

static struct elf_symbols symbols_of(const struct elf_layout *layout, const uint8_t *table,
				     size_t count, Elf64_Shdr header)
{
	struct elf_symbols symbols = {.table = part_of(layout, header)};

	if (header.sh_link < count)
		symbols.names = part_of(layout, section_at(layout, table, header.sh_link));
	return symbols;
}

static void read_sections(struct elf_layout *layout, int fd, uint64_t offset, size_t count,
			  size_t names_index)
{
	size_t size = count * (layout->is_32_bit ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr));
	g_autofree uint8_t *table =
		names_index < count ? read_table(layout, fd, offset, size) : NULL;

	if (!table)
		return;
	layout->section_names = part_of(layout, section_at(layout, table, names_index));

	g_autofree char *names = elf_part_read(fd, &layout->section_names, MAX_TABLE_SIZE);

	layout->size = MAX(layout->size, offset + size);
	for (size_t i = 1; names && i < count; i++) {
		Elf64_Shdr header = section_at(layout, table, i);
		const char *name = names + MIN(header.sh_name, layout->section_names.size);
		struct elf_part part = part_of(layout, header);

		if (header.sh_type != SHT_NOBITS)
			layout->size = MAX(layout->size, header.sh_offset + header.sh_size);
		if (g_str_equal(name, ".debug_frame"))
			layout->is_debug_frame_compressed = header.sh_flags & SHF_COMPRESSED;
		if (g_str_equal(name, ".eh_frame"))
			layout->eh_frame = part;
		else if (g_str_equal(name, ".debug_frame") && header.sh_type != SHT_NOBITS)
			layout->debug_frame = part;
		else if (g_str_equal(name, ".gnu_debuglink"))
			layout->debug_link = part;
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
			layout->symbols = symbols_of(layout, table, count, header);
		else if (header.sh_type == SHT_DYNSYM)
			layout->dynamic_symbols = symbols_of(layout, table, count, header);
		else if (header.sh_type == SHT_NOTE && !layout->build_id[0])
			read_notes(layout, fd, &part, header.sh_addralign);
	}
}

void elf_layout_read_at(struct elf_layout *layout, int fd, uint64_t base)
{
	EITHER(Ehdr) header;

	*layout = (struct elf_layout){.base = base};
	if (!read_at(fd, &header, sizeof(header), base) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	layout->is_elf = true;
	layout->is_32_bit = header.wide.e_ident[EI_CLASS] == ELFCLASS32;

	/* Only object files have extended numbering, by which libelf would allocate gigabytes. */
	if ((FIELD(header, e_shoff) && !FIELD(header, e_shnum)) ||
	    FIELD(header, e_phnum) > MAX_PROGRAM_HEADERS)
		return;
	layout->entry = FIELD(header, e_entry);
	read_segments(layout, fd, FIELD(header, e_phoff), FIELD(header, e_phnum));
	if (FIELD(header, e_shnum) <= MAX_SECTIONS)
		read_sections(layout, fd, FIELD(header, e_shoff), FIELD(header, e_shnum),
			      FIELD(header, e_shstrndx));
	go_table_locate(layout, fd);
}

bool elf_segment_maps(const struct elf_part *segment, uint64_t offset)
{
	uint64_t skew = segment->offset % getpagesize();

	return offset - (segment->offset - skew) < segment->size + skew;
}

bool elf_layout_maps(const struct elf_layout *layout, uint64_t offset)
{
	for (size_t i = 0; i < layout->segment_count; i++)
		if (elf_segment_maps(&layout->segments[i], offset))
			return true;
	return false;
}

uint64_t elf_layout_find_member(int fd, uint64_t offset)
{
	struct elf_layout layout;
	unsigned headers = 0;

	/* A library's data may hold other ELF files. */
	for (uint64_t base = offset;
	     base && offset - base <= MAX_MEMBER_REACH && headers < MAX_DECOYS;
	     base -= MIN(base, (uint64_t)getpagesize())) {
		elf_layout_read_at(&layout, fd, base);
		if (elf_layout_maps(&layout, offset))
			return base;
		headers += layout.is_elf;
	}
	return 0;
}

uint64_t elf_layout_address(const struct elf_layout *layout, uint64_t offset)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct elf_part *segment = &layout->segments[i];

		if (offset - segment->offset < segment->size)
			return segment->address + (offset - segment->offset);
	}
	return offset - layout->base;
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
