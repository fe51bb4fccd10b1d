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

struct elf_layout {
	bool is_elf; /* it has the magic number, whatever follows */
	bool is_32_bit;
	bool has_symbol_table, has_dwarf;
	uint64_t entry;
	struct elf_part segments[ELF_MAX_SEGMENTS];
	size_t segment_count;
	struct elf_part eh_frame_hdr, eh_frame, text, go_table;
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
void elf_layout_read(struct elf_layout *layout, int fd);

/* The address of a loaded byte. Where no segment holds it, the offset itself. */
uint64_t elf_layout_address(const struct elf_layout *layout, uint64_t offset);
/* From `address` to the end of its segment. */
struct elf_part elf_layout_part(const struct elf_layout *layout, uint64_t address);
