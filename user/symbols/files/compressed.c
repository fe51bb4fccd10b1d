#include "symbols/files/compressed.h"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>

#include "symbols/files/bytes.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* Neither library writes past `size`, or takes memory by what the stream claims. */
static bool expand(uint64_t type, void *to, size_t size, const struct byte_reader *from)
{
	uLongf written = size;

	if (type == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(to, size, from->next, from->end - from->next) == size;
	return type == ELFCOMPRESS_ZLIB &&
	       uncompress(to, &written, from->next, from->end - from->next) == Z_OK &&
	       written == size;
}

GBytes *compressed_section_read(int fd, const struct elf_part *section, bool is_32_bit,
				size_t limit)
{
	g_autofree uint8_t *packed = section->size <= limit ? g_try_malloc(section->size) : NULL;
	size_t word = is_32_bit ? sizeof(Elf32_Word) : sizeof(Elf64_Xword);
	uint64_t type, size;

	if (!packed || !read_at(fd, packed, section->size, section->offset))
		return NULL;

	/* The header is three words: the type, the size and the alignment. */
	struct byte_reader reader = {packed, packed + section->size};

	if (!read_fixed(&reader, word, &type) || !read_fixed(&reader, word, &size) ||
	    !skip_bytes(&reader, word) || size > limit)
		return NULL;

	void *contents = g_try_malloc(size);

	if (contents && expand((Elf32_Word)type, contents, size, &reader))
		return g_bytes_new_take(contents, size);
	g_free(contents);
	return NULL;
}
