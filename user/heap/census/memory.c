#include "heap/census/memory.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "symbols/files/proc.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61) /* also the huge page of zeros */

#define TABLE_PAGES 128
#define CACHED_TABLES 16384
#define LONGEST_GAP (UINT64_C(16) << 30)
#define ADDRESS_LIMIT (UINT64_C(1) << 57)
#define MAX_PROGRAM_HEADERS 64

enum page_state { PAGE_ABSENT, PAGE_RESIDENT, PAGE_SWAPPED };

struct page_table {
	uint64_t number; /* counts from 1 */
	uint8_t states[TABLE_PAGES];
};

struct memory {
	struct memory_source source;
	struct layout layout;
	const struct image *open_image;
	int file;
	uint64_t view_start, view_end;
	uint64_t view[(MEMORY_WINDOW + PAGE_BYTES) / sizeof(uint64_t)];
	struct page_table tables[CACHED_TABLES];
};

static uint64_t page_end(uint64_t address)
{
	return (address | (PAGE_BYTES - 1)) + 1;
}

static enum page_state state_of(const struct memory *memory, uint64_t entry)
{
	if (entry & PAGEMAP_SWAPPED && !(entry & PAGEMAP_FILE))
		return PAGE_SWAPPED;
	return entry & PAGEMAP_PRESENT && !(entry & PAGEMAP_FILE) &&
			       (entry & PAGEMAP_FRAME) != memory->source.zero_frame
		       ? PAGE_RESIDENT
		       : PAGE_ABSENT;
}

static struct page_table *table_of(struct memory *memory, uint64_t address)
{
	return &memory->tables[address / PAGE_BYTES / TABLE_PAGES % CACHED_TABLES];
}

/* Reads the states of `count` pages of a table again. */
static void update_states(struct memory *memory, uint64_t page, size_t count)
{
	struct page_table *table = table_of(memory, page * PAGE_BYTES);
	uint64_t entries[TABLE_PAGES];
	ssize_t size = pread(memory->source.pagemap, entries, count * sizeof(*entries),
			     (off_t)(page * sizeof(*entries)));

	for (size_t i = 0; i < count; i++)
		table->states[(page + i) % TABLE_PAGES] = (ssize_t)(i * sizeof(*entries)) < size
								  ? state_of(memory, entries[i])
								  : PAGE_ABSENT;
}

static enum page_state state_at(struct memory *memory, uint64_t address)
{
	struct page_table *table = table_of(memory, address);
	uint64_t page = address / PAGE_BYTES;

	if (table->number != page / TABLE_PAGES + 1) {
		table->number = page / TABLE_PAGES + 1;
		update_states(memory, page - page % TABLE_PAGES, TABLE_PAGES);
	}
	return table->states[page % TABLE_PAGES];
}

static void refresh_states(struct memory *memory, uint64_t start, uint64_t end)
{
	uint64_t last = (end - 1) / PAGE_BYTES;

	for (uint64_t page = start / PAGE_BYTES, count; page <= last; page += count) {
		count = MIN(last + 1 - page, TABLE_PAGES - page % TABLE_PAGES);
		if (table_of(memory, page * PAGE_BYTES)->number == page / TABLE_PAGES + 1)
			update_states(memory, page, count);
	}
}

size_t memory_read_file(struct memory *memory, const struct image *image, uint64_t offset,
			void *bytes, size_t size)
{
	ssize_t done;

	if (image != memory->open_image) {
		if (memory->file >= 0)
			close(memory->file);
		memory->file =
			memory->source.open_file(memory->source.context, image->start, image->end);
		memory->open_image = image;
	}
	done = pread(memory->file, bytes, size, (off_t)offset);
	return MAX(done, 0);
}

/* Within one page. */
static bool read_absent(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct mapping *mapping = layout_find(&memory->layout, address);

	memset(bytes, 0, size);
	return !mapping || !mapping->image ||
	       memory_read_file(memory, mapping->image,
				mapping->offset + (address - mapping->start), bytes, size);
}

/* Returns how much it read. */
static size_t read_some(struct memory *memory, uint64_t address, uint8_t *bytes, size_t size)
{
	uint64_t at = address, end = address < ADDRESS_LIMIT ? address + size : address;

	while (at < end) {
		enum page_state state = state_at(memory, at);
		uint64_t stop = MIN(page_end(at), end);
		ssize_t done = -1;

		while (state == PAGE_RESIDENT && stop < end && state_at(memory, stop) == state)
			stop = MIN(stop + PAGE_BYTES, end);
		if (state == PAGE_RESIDENT)
			done = pread(memory->source.memory, bytes + (at - address), stop - at,
				     (off_t)at);
		else if (state == PAGE_ABSENT &&
			 read_absent(memory, at, bytes + (at - address), stop - at))
			done = (ssize_t)(stop - at);
		if (done <= 0)
			break;
		at += done;
	}
	return at - address;
}

bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	return read_some(memory, address, bytes, size) == size;
}

uint64_t memory_word(struct memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

bool memory_read_text(struct memory *memory, uint64_t address, char *text, size_t size)
{
	return memchr(text, '\0', read_some(memory, address, (uint8_t *)text, size));
}

const uint64_t *memory_view(struct memory *memory, uint64_t address, size_t size, size_t ahead)
{
	if (address >= ADDRESS_LIMIT)
		return NULL;
	if (address < memory->view_start || address + size > memory->view_end) {
		size_t wanted = MAX(size, MIN(ahead, MEMORY_WINDOW));

		refresh_states(memory, address, address + wanted);
		memory->view_start = address;
		memory->view_end =
			address + read_some(memory, address, (uint8_t *)memory->view, wanted);
		if (address + size > memory->view_end)
			return NULL;
	}
	return &memory->view[(address - memory->view_start) / sizeof(uint64_t)];
}

void memory_drop_view(struct memory *memory)
{
	memory->view_end = memory->view_start;
}

int64_t memory_resident(struct memory *memory, uint64_t start, uint64_t end)
{
	int64_t bytes = 0;

	for (uint64_t stop; start < MIN(end, ADDRESS_LIMIT); start = stop) {
		stop = MIN(page_end(start), end);
		bytes += state_at(memory, start) == PAGE_RESIDENT ? (int64_t)(stop - start) : 0;
	}
	return bytes;
}

uint64_t memory_next_resident(struct memory *memory, uint64_t start, uint64_t end)
{
	for (uint64_t at = start; at < MIN(end, ADDRESS_LIMIT) && at - start < LONGEST_GAP;
	     at = page_end(at))
		if (state_at(memory, at) == PAGE_RESIDENT)
			return at;
	return end;
}

bool memory_search(struct memory *memory, uint64_t start, uint64_t end, memory_visitor *visit,
		   void *context)
{
	uint64_t words[PAGE_BYTES / sizeof(uint64_t) + 1];

	start += -start % sizeof(*words);
	for (; (start = memory_next_resident(memory, start, end)) < end; start = page_end(start)) {
		size_t count = (MIN(page_end(start), end) - start) / sizeof(*words);

		memset(words, 0, sizeof(words));
		read_some(memory, start, (uint8_t *)words, (count + 1) * sizeof(*words));
		for (size_t i = 0; i < count; i++)
			if (words[i] && visit(context, start + i * sizeof(*words), &words[i]))
				return true;
	}
	return false;
}

/* smaps cannot tell where its zeroed data ends, as that merges with the mappings after it. */
static void read_headers(struct memory *memory, struct image *image)
{
	Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
	uint64_t bias = 0;
	Elf64_Ehdr header;

	if (memory_read_file(memory, image, 0, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	image->is_32_bit = header.e_ident[EI_CLASS] == ELFCLASS32;

	size_t count = memory_read_file(memory, image, header.e_phoff, segments, sizeof(segments)) /
		       sizeof(*segments);

	for (size_t i = 0; i < MIN(count, header.e_phnum) && !image->is_32_bit; i++) {
		const Elf64_Phdr *segment = &segments[i];

		if (segment->p_type == PT_LOAD && !segment->p_offset)
			bias = image->start - segment->p_vaddr;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		image->data = image->data ?: bias + segment->p_vaddr;
		image->zeros = bias + segment->p_vaddr + segment->p_filesz;
		image->data_end = bias + segment->p_vaddr + segment->p_memsz;
	}
}

struct memory *memory_create(const struct memory_source *source)
{
	struct memory *memory = g_new0(struct memory, 1);

	memory->source = *source;
	memory->file = -1;
	layout_read(&memory->layout, source->smaps);
	for (guint i = 0; i < memory->layout.images->len; i++)
		read_headers(memory, memory->layout.images->pdata[i]);
	return memory;
}

void memory_destroy(struct memory *memory)
{
	if (!memory)
		return;
	if (memory->file >= 0)
		close(memory->file);
	layout_clear(&memory->layout);
	g_free(memory);
}

const struct layout *memory_layout(const struct memory *memory)
{
	return &memory->layout;
}

bool memory_is_layout_stale(const struct memory *memory)
{
	struct layout now;

	layout_read(&now, memory->source.smaps);
	layout_clear(&now);
	return now.writable != memory->layout.writable;
}
