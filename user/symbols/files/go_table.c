#include "symbols/files/go_table.h"

#include <glib.h>
#include <unistd.h>

#include "arch.h"
#include "symbols/files/bytes.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define MAX_VALUE_TABLE 16384

/* runtime.pcHeader. The offsets count from its own start. */
struct go_header {
	uint32_t magic;
	uint8_t padding[2], quantum, pointer_size;
	uint64_t function_count, file_count, text;
	uint64_t names, units, files, values, functions;
};

/* runtime._func */
struct go_func {
	uint32_t entry, name, arguments, defer_return;
	uint32_t sp_values, file_values, line_values, data_count, unit;
	struct {
		uint8_t id, flags, unused[2];
	} tail[2]; /* Go 1.20 put a line number where the first was */
};

struct go_lookup {
	int fd;
	uint64_t table; /* the header's offset in the file */
	struct go_header header;
	struct go_func record;
	uint64_t distance; /* of the wanted address from the function's entry */
};

static bool find_function(struct go_lookup *function, int fd, const struct elf_layout *layout,
			  uint64_t address)
{
	const struct go_header *header = &function->header;

	*function = (struct go_lookup){.fd = fd, .table = layout->go_table.offset};
	if (!layout->go_table.size ||
	    !read_at(fd, &function->header, sizeof(*header), function->table) ||
	    (header->magic != MAGIC_GO_1_18 && header->magic != MAGIC_GO_1_20) ||
	    header->pointer_size != sizeof(uint64_t))
		return false;

	uint64_t wanted = address - (header->text ? header->text : layout->text.address);
	uint64_t functions = function->table + header->functions;

	for (uint64_t low = 0, high = (uint32_t)header->function_count; low < high;) {
		uint64_t middle = (low + high) / 2;
		struct {
			uint32_t entry, record, next_entry;
		} row;

		if (!read_at(fd, &row, sizeof(row), functions + 8 * middle))
			return false;
		if (wanted < row.entry) {
			high = middle;
		} else if (wanted >= row.next_entry) {
			low = middle + 1;
		} else {
			function->distance = wanted - row.entry;
			return read_at(fd, &function->record, sizeof(function->record),
				       functions + row.record);
		}
	}
	return false;
}

/* A table is a list of steps, in zigzag-coded value and in address. Returns -1 for no value. */
static int32_t value_at(const struct go_lookup *function, uint32_t values)
{
	uint8_t bytes[MAX_VALUE_TABLE];
	ssize_t size = pread(function->fd, bytes, sizeof(bytes),
			     (off_t)(function->table + function->header.values + values));
	struct byte_reader reader = {bytes, bytes + (values && size > 0 ? size : 0)};
	uint64_t value = UINT64_MAX, end = 0, step, length;

	while (read_leb128(&reader, &step) && (step || !end) && read_leb128(&reader, &length)) {
		value += step & 1 ? ~(step >> 1) : step >> 1;
		end += length * INSTRUCTION_ALIGNMENT;
		if (function->distance < end)
			return (int32_t)value;
	}
	return -1;
}

bool go_table_frame(int fd, const struct elf_layout *layout, uint64_t address,
		    struct go_frame *frame)
{
	struct go_lookup function;

	if (!find_function(&function, fd, layout, address))
		return false;

	uint8_t flags = function.record.tail[function.header.magic == MAGIC_GO_1_20].flags;
	int32_t size = value_at(&function, function.record.sp_values);

	*frame = (struct go_frame){size, flags & FLAG_TOP_FRAME, flags & FLAG_WRITES_SP};
	return size >= 0;
}

static void read_table_string(const struct go_lookup *function, uint64_t offset, char *text,
			      size_t size)
{
	ssize_t length = pread(function->fd, text, size - 1, (off_t)(function->table + offset));

	text[MAX(length, 0)] = '\0';
}

bool go_table_source(int fd, const struct elf_layout *layout, uint64_t address,
		     struct go_source *source)
{
	struct go_lookup function;

	if (!find_function(&function, fd, layout, address))
		return false;

	const struct go_header *header = &function.header;
	int32_t file = value_at(&function, function.record.file_values);
	int32_t line = value_at(&function, function.record.line_values);
	uint64_t slot = (uint64_t)function.record.unit + file;
	uint32_t name;

	*source = (struct go_source){.line = MAX(line, 0)};
	read_table_string(&function, header->names + function.record.name, source->function,
			  sizeof(source->function));
	if (file >= 0 &&
	    read_at(fd, &name, sizeof(name), function.table + header->units + 4 * slot))
		read_table_string(&function, header->files + name, source->file,
				  sizeof(source->file));
	return true;
}
