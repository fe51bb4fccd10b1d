/* ELF sections with the flag SHF_COMPRESSED. libelf reads zstd only from 0.189 on. */
#pragma once

#include <glib.h>

#include "symbols/files/elf_layout.h"

/*
 * The contents of such a section, in zlib's or zstd's format. Null if it is damaged, or if it has
 * more than `limit` bytes, before or after.
 */
GBytes *compressed_section_read(int fd, const struct elf_part *section, bool is_32_bit,
				size_t limit);
