/* Finds the entry of .eh_frame or .debug_frame that covers an address. */
#pragma once

#include <glib.h>

#include "symbols/files/bytes.h"
#include "symbols/files/elf_layout.h"

#define EH_FRAME_MAX_CIE 256
#define EH_FRAME_MAX_FDE 65536

/* An FDE with its CIE. */
struct frame_description {
	uint64_t start, size;
	bool is_32_bit, is_signal;
	int data_alignment;
	unsigned return_column;
	struct byte_reader initial, instructions; /* into the two below, or into .debug_frame */
	uint8_t cie[EH_FRAME_MAX_CIE], fde[EH_FRAME_MAX_FDE];
};

struct eh_frame {
	int fd;
	const struct elf_layout *layout;
	uint64_t base;
	GArray *rows; /* the index. Of .eh_frame itself, only one entry at a time is read. */
	GBytes *debug_frame;
	GArray *debug_rows; /* null until it was looked for */
};

/* A file without a usable .eh_frame gives one that finds nothing. */
void eh_frame_load(struct eh_frame *frames, int fd, const struct elf_layout *layout);
/* Takes over the section, which may be null. It serves where .eh_frame has no entry. */
void eh_frame_add_debug(struct eh_frame *frames, GBytes *debug_frame);
void eh_frame_clear(struct eh_frame *frames);

/* The memory that it takes. */
size_t eh_frame_bytes(const struct eh_frame *frames);
bool eh_frame_find(const struct eh_frame *frames, uint64_t address,
		   struct frame_description *description);
bool eh_frame_find_debug(const struct eh_frame *frames, uint64_t address,
			 struct frame_description *description);
