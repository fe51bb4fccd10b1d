/* Where things are in an ELF file. No offset or size in it can be trusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ELF_MAX_SEGMENTS 16
#define BUILD_ID_TEXT_SIZE 129

/* A part of the file. One that is absent has a size of 0. */
struct elf_part {
	uint64_t address, offset, size;
};

struct elf_symbols {
	struct elf_part table, names;
};

struct elf_layout {
	bool is_elf; /* it has the magic number, whatever follows */
	bool is_32_bit;
	bool has_dwarf;
	/* A library in an archive starts at `base`. The parts' offsets are the archive's. */
	uint64_t base, size;
	uint64_t entry;
	struct elf_part segments[ELF_MAX_SEGMENTS];
	bool is_code[ELF_MAX_SEGMENTS];
	size_t segment_count;
	struct elf_part eh_frame_hdr, eh_frame, text, go_table;
	struct elf_part debug_frame, debug_link, section_names;
	struct elf_symbols symbols, dynamic_symbols;
	bool is_debug_frame_compressed;
	struct elf_part go_data, relocations; /* for go_table_locate() */
	uint64_t go_text;		      /* where Go's code starts; 0 if unknown */
	struct {
		uint64_t probe, state;
	} sampler; /* the addresses that a heap sampler's note gives; 0 in other files */
	char build_id[BUILD_ID_TEXT_SIZE]; /* in hexadecimal; empty if it has none */
};

/* False if it is too long. */
bool format_build_id(char text[BUILD_ID_TEXT_SIZE], const uint8_t *bytes, size_t size);

/* Fills in as much as is intact. */
void elf_layout_read_at(struct elf_layout *layout, int fd, uint64_t base);

static inline void elf_layout_read(struct elf_layout *layout, int fd)
{
	elf_layout_read_at(layout, fd, 0);
}

/* A part's bytes and then a zero byte, for g_free(). Null if it is absent or above `limit`. */
void *elf_part_read(int fd, const struct elf_part *part, uint64_t limit);

/* Whether a loader maps the page at `offset` for that segment, or for any. */
bool elf_segment_maps(const struct elf_part *segment, uint64_t offset);
bool elf_layout_maps(const struct elf_layout *layout, uint64_t offset);
/* The base of the library in an archive that the page at `offset` is mapped for, or 0. */
uint64_t elf_layout_find_member(int fd, uint64_t offset);

/* The address of a loaded byte. Where no segment holds it, the offset itself. */
uint64_t elf_layout_address(const struct elf_layout *layout, uint64_t offset);
/* From `address` to the end of its segment. */
struct elf_part elf_layout_part(const struct elf_layout *layout, uint64_t address);
