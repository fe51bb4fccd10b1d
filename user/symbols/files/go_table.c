#include "symbols/files/go_table.h"

#include <elf.h>
#include <glib.h>
#include <unistd.h>

#include "arch.h"
#include "symbols/files/bytes.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define MAX_VALUE_TABLE 16384
#define MAX_DATA_BYTES (32U << 20)
#define MAX_RELOCATION_BYTES (256U << 20)
#define MAX_CANDIDATES 64
#define BUILD_INFO_MAGIC "\xff Go buildinf:"

/* runtime.pcHeader. The offsets count from its own start. */
struct go_header {
	uint32_t magic;
	uint8_t padding[2], quantum, pointer_size;
	uint64_t function_count, file_count, unused;
	uint64_t names, units, files, values, functions;
};

/* The start of runtime.moduledata. Only it tells where the code begins that the table counts from.
 */
struct go_module {
	uint64_t header;
	struct {
		uint64_t address, length, capacity;
	} names, others[5];
	uint64_t buckets, lowest, highest, text;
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

/* Whether it points at a table whose first and last address are where it says that they are. */
static bool accept_module(struct elf_layout *layout, int fd, const struct go_module *module)
{
	struct elf_part table = elf_layout_part(layout, module->header);
	struct go_header header;
	uint32_t first, end;

	if (!table.size || !read_at(fd, &header, sizeof(header), table.offset) ||
	    (header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20) ||
	    header.pointer_size != sizeof(uint64_t) ||
	    module->header + header.names != module->names.address)
		return false;

	uint64_t rows = table.offset + header.functions;

	if (!read_at(fd, &first, sizeof(first), rows) ||
	    !read_at(fd, &end, sizeof(end), rows + 8 * header.function_count) ||
	    module->text + first != module->lowest || module->text + end != module->highest)
		return false;
	layout->go_table = table;
	layout->go_text = module->text;
	return true;
}

static bool find_module(struct elf_layout *layout, int fd, const uint8_t *data, size_t size)
{
	unsigned candidates = 0;

	for (size_t at = 0; at + sizeof(struct go_module) <= size && candidates < MAX_CANDIDATES;
	     at += sizeof(uint64_t)) {
		const struct go_module *module = (const void *)(data + at);

		if (module->names.address - module->header - sizeof(struct go_header) > UINT8_MAX ||
		    module->names.length != module->names.capacity ||
		    module->lowest - module->text > UINT16_MAX || module->highest <= module->lowest)
			continue;
		if (accept_module(layout, fd, module))
			return true;
		candidates++;
	}
	return false;
}

/* lld leaves zeros where the loader will write addresses. */
static void relocate(const struct elf_layout *layout, int fd, const struct elf_part *part,
		     uint8_t *data)
{
	uint64_t size = MIN(layout->relocations.size, MAX_RELOCATION_BYTES);
	Elf64_Rela rows[1024];

	for (uint64_t done = 0; done < size; done += sizeof(rows)) {
		size_t count = MIN(sizeof(rows), size - done) / sizeof(*rows);

		if (!read_at(fd, rows, count * sizeof(*rows), layout->relocations.offset + done))
			return;
		for (const Elf64_Rela *row = rows; row < rows + count; row++)
			if (!ELF64_R_SYM(row->r_info) &&
			    row->r_offset - part->address <= part->size - sizeof(row->r_addend))
				memcpy(data + (row->r_offset - part->address), &row->r_addend,
				       sizeof(row->r_addend));
	}
}

/* For a file without sections. Go's own linker begins the last segment so. */
static struct elf_part data_segment(const struct elf_layout *layout, int fd)
{
	char start[sizeof(BUILD_INFO_MAGIC) - 1];

	if (layout->text.size || !layout->segment_count)
		return (struct elf_part){0};

	struct elf_part last = layout->segments[layout->segment_count - 1];

	if (!read_at(fd, start, sizeof(start), last.offset) ||
	    memcmp(start, BUILD_INFO_MAGIC, sizeof(start)) != 0)
		last.size = 0;
	return last;
}

void go_table_locate(struct elf_layout *layout, int fd)
{
	struct elf_part part = layout->go_data.size ? layout->go_data : data_segment(layout, fd);

	part.size = MIN(part.size, MAX_DATA_BYTES);
	if (part.size < sizeof(struct go_module))
		return;

	g_autofree uint8_t *data = g_malloc(part.size);

	if (!read_at(fd, data, part.size, part.offset) || find_module(layout, fd, data, part.size))
		return;
	relocate(layout, fd, &part, data);
	find_module(layout, fd, data, part.size);
}

static bool find_function(struct go_lookup *function, int fd, const struct elf_layout *layout,
			  uint64_t address)
{
	const struct go_header *header = &function->header;

	*function = (struct go_lookup){.fd = fd, .table = layout->go_table.offset};
	if (!layout->go_text || !read_at(fd, &function->header, sizeof(*header), function->table))
		return false;

	uint64_t wanted = address - layout->go_text;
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
	ssize_t size = file_read(function->fd, bytes, sizeof(bytes),
				 function->table + function->header.values + values);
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

static void read_table_string(const struct go_lookup *function, uint64_t offset, char *text,
			      size_t size)
{
	ssize_t length = file_read(function->fd, text, size - 1, function->table + offset);

	text[MAX(length, 0)] = '\0';
}

static enum go_role role_of(const struct go_lookup *function, uint8_t flags)
{
	/* A wrapper for another calling convention has the same name, but leaves sp alone. */
	static const struct {
		const char *name;
		bool writes_sp;
		enum go_role role;
	} roles[] = {
		{"runtime.systemstack", true, GO_LEAVES_GOROUTINE},
		{"runtime.asmcgocall", true, GO_LEAVES_GOROUTINE},
		{"runtime.systemstack_switch", false, GO_MARKS_SWITCH},
		{"runtime.morestack", true, GO_GROWS_STACK},
		{"runtime.cgocallback", true, GO_CALLS_BACK},
		{"runtime.schedule", false, GO_SCHEDULES},
		{"runtime.goschedImpl", false, GO_SCHEDULES},
		{"runtime.preemptPark", false, GO_SCHEDULES},
		{"runtime.clone", true, GO_STARTS_THREAD},
		{"runtime.mcall", true, GO_PARKS},
	};
	char name[32];

	read_table_string(function, function->header.names + function->record.name, name,
			  sizeof(name));
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (g_str_equal(name, roles[i].name) &&
		    !roles[i].writes_sp == !(flags & FLAG_WRITES_SP))
			return roles[i].role;
	return GO_PLAIN;
}

bool go_table_frame(int fd, const struct elf_layout *layout, uint64_t address,
		    struct go_frame *frame)
{
	struct go_lookup function;

	if (!find_function(&function, fd, layout, address))
		return false;

	uint8_t flags = function.record.tail[function.header.magic == MAGIC_GO_1_20].flags;
	int32_t size = value_at(&function, function.record.sp_values);

	*frame = (struct go_frame){size, flags & FLAG_TOP_FRAME, flags & FLAG_WRITES_SP,
				   role_of(&function, flags)};
	return size >= 0;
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
