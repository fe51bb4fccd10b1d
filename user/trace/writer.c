#include "trace/writer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "trace/segments/relay.h"

/* Traced programs choose what is interned here, so a table that grows past this starts afresh. */
#define NAME_TABLE_BYTES (8U << 20)
#define STACK_TABLE_BYTES (58U << 20)
#define ENTRY_OVERHEAD 48
/* Half of what a reader accepts. */
#define MAX_STACKS (1U << 23)

struct intern_table {
	GHashTable *ids;
	uint32_t next_id;
	size_t bytes, most_bytes;
};

struct trace_writer {
	int fd;
	int failure; /* the errno of the first write that failed */
	uint32_t sequence;
	struct encoder encoder;
	struct writer_relay relay; /* with a store, it takes the place of `fd` and the tables */
	struct intern_table strings, files, stacks;
	uint32_t module_count, location_count;
};

/* A file or a stack node, as it is interned. */
struct number_key {
	uint64_t numbers[3];
};

static guint hash_numbers(const void *key)
{
	const uint64_t *numbers = ((const struct number_key *)key)->numbers;

	return (numbers[0] * 0x9e3779b1U + numbers[1]) * 0x85ebca6bU + numbers[2];
}

static gboolean same_numbers(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct number_key));
}

int write_whole(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));

		if (written < 0)
			return errno;
		done += written;
	}
	return 0;
}

static void write_chunk(void *context, enum chunk_kind kind, const GByteArray *records)
{
	struct trace_writer *writer = context;
	g_autoptr(GByteArray) chunk = g_byte_array_new();

	if (!writer->sequence)
		file_header_append(chunk);
	chunk_append(chunk, kind, writer->sequence++, records);
	if (!writer->failure)
		writer->failure = write_whole(writer->fd, chunk->data, chunk->len);
}

static void add_numbers(struct trace_writer *writer, enum catalog_type type,
			const uint64_t *numbers, size_t count)
{
	uint8_t fields[ENTRY_MAX_BYTES];

	encoder_add_entry(&writer->encoder, type, fields, numbers_encode(numbers, count, fields));
}

static uint32_t store_numbers(struct trace_writer *writer, enum catalog_type type,
			      const uint64_t *numbers, size_t count)
{
	uint8_t fields[ENTRY_MAX_BYTES];

	return store_add(writer->relay.store, type, fields, numbers_encode(numbers, count, fields));
}

static void write_header(struct trace_writer *writer, const struct trace_header *header)
{
	uint64_t numbers[] = {header->target, header->wall_time, 0, 0, 0, 0};

	numbers[2] = trace_write_string(writer, header->target_text);
	numbers[3] = trace_write_string(writer, header->kernel);
	numbers[4] = trace_write_string(writer, header->recorder);
	numbers[5] = trace_write_string(writer, header->argument_lengths);
	add_numbers(writer, CATALOG_HEADER, numbers, G_N_ELEMENTS(numbers));
	encoder_flush(&writer->encoder);
}

static struct intern_table create_table(GHashFunc hash, GEqualFunc equal, uint32_t first_id,
					size_t most_bytes)
{
	return (struct intern_table){g_hash_table_new_full(hash, equal, g_free, NULL), first_id, 0,
				     most_bytes};
}

struct trace_writer *trace_writer_resume(int fd, uint32_t sequence, uint32_t next_string)
{
	struct trace_writer *writer = g_new0(struct trace_writer, 1);

	writer->fd = fd;
	writer->sequence = sequence;
	encoder_init(&writer->encoder, write_chunk, writer);
	writer->strings = create_table(g_str_hash, g_str_equal, next_string, NAME_TABLE_BYTES);
	writer->files = create_table(hash_numbers, same_numbers, 1, NAME_TABLE_BYTES);
	writer->stacks =
		create_table(hash_numbers, same_numbers, STACK_FIRST_FREE, STACK_TABLE_BYTES);
	return writer;
}

struct trace_writer *trace_writer_create(int fd, const struct trace_header *header)
{
	struct trace_writer *writer = trace_writer_resume(fd, 0, 1);

	write_header(writer, header);
	return writer;
}

struct trace_writer *trace_writer_relay(const struct writer_relay *relay,
					const struct trace_header *header)
{
	struct trace_writer *writer = trace_writer_resume(-1, 0, 1);

	writer->relay = *relay;
	writer->encoder.sink = relay->take_chunk;
	writer->encoder.context = relay->context;
	write_header(writer, header);
	return writer;
}

void trace_writer_destroy(struct trace_writer *writer)
{
	if (!writer)
		return;
	encoder_clear(&writer->encoder);
	g_hash_table_destroy(writer->strings.ids);
	g_hash_table_destroy(writer->files.ids);
	g_hash_table_destroy(writer->stacks.ids);
	g_free(writer);
}

static uint32_t id_of(const struct intern_table *table, const void *key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, key));
}

static uint32_t assign_id(struct intern_table *table, const void *key, size_t size)
{
	if (table->bytes > table->most_bytes) {
		g_hash_table_remove_all(table->ids);
		table->bytes = 0;
	}
	table->bytes += size + ENTRY_OVERHEAD;
	g_hash_table_insert(table->ids, g_memdup2(key, size), GUINT_TO_POINTER(table->next_id));
	return table->next_id++;
}

uint32_t trace_write_string(struct trace_writer *writer, const char *text)
{
	uint32_t id;

	if (!text || !*text)
		return 0;
	if (writer->relay.store)
		return store_add(writer->relay.store, CATALOG_STRING, text, strlen(text));
	id = id_of(&writer->strings, text);
	if (id)
		return id;
	encoder_add_entry(&writer->encoder, CATALOG_STRING, text, strnlen(text, STRING_MAX_BYTES));
	return assign_id(&writer->strings, text, strlen(text) + 1);
}

uint32_t trace_write_file(struct trace_writer *writer, const struct trace_file *file)
{
	uint32_t path = trace_write_string(writer, file->path);
	struct number_key key = {{path, (uint64_t)file->major << 32 | file->minor, file->inode}};
	uint64_t numbers[] = {path, file->major, file->minor, file->inode};
	uint32_t id = id_of(&writer->files, &key);

	if (writer->relay.store)
		return store_numbers(writer, CATALOG_FILE, numbers, G_N_ELEMENTS(numbers));
	if (id)
		return id;
	add_numbers(writer, CATALOG_FILE, numbers, G_N_ELEMENTS(numbers));
	return assign_id(&writer->files, &key, sizeof(key));
}

uint32_t trace_write_stack(struct trace_writer *writer, const struct trace_stack *stack)
{
	struct number_key key = {{stack->parent, stack->location, stack->label}};
	uint32_t parent = stack->parent % (1U << STACK_BITS), cut = stack->parent >> STACK_BITS;
	uint64_t numbers[] = {parent, stack->location, stack->label, cut};
	size_t count = cut ? 4 : stack->label ? 3 : 2;
	uint32_t id = id_of(&writer->stacks, &key);

	if (writer->relay.store)
		return store_numbers(writer, CATALOG_STACK, numbers, count);
	if (id)
		return id;
	if (writer->stacks.next_id == MAX_STACKS)
		return STACK_LOST;
	id = assign_id(&writer->stacks, &key, sizeof(key));
	numbers[0] = id - parent;
	add_numbers(writer, CATALOG_STACK, numbers, count);
	return id;
}

uint32_t trace_write_label(struct trace_writer *writer, uint32_t parent, const char *text)
{
	struct trace_stack stack = {parent, .label = trace_write_string(writer, text)};

	return stack.label ? trace_write_stack(writer, &stack) : parent;
}

uint32_t trace_write_module(struct trace_writer *writer, const struct trace_module *module)
{
	uint64_t path = trace_write_string(writer, module->path);
	uint64_t build_id = trace_write_string(writer, module->build_id);
	uint64_t interpreter = trace_write_string(writer, module->interpreter);
	uint64_t unread = trace_write_string(writer, module->unread);
	uint64_t numbers[] = {path, build_id, interpreter, unread};

	if (writer->relay.store)
		return store_numbers(writer, CATALOG_MODULE, numbers, G_N_ELEMENTS(numbers));
	add_numbers(writer, CATALOG_MODULE, numbers, interpreter ? 4 : 2);
	return ++writer->module_count;
}

uint32_t trace_write_location(struct trace_writer *writer, uint32_t module, uint64_t address)
{
	/* Its number tells it from other code at that address, in whatever segment. */
	uint64_t numbers[] = {module, address, ++writer->location_count};

	if (writer->relay.store)
		return store_numbers(writer, CATALOG_LOCATION, numbers, 3);
	add_numbers(writer, CATALOG_LOCATION, numbers, 2);
	return writer->location_count;
}

void trace_write_lines(struct trace_writer *writer, uint32_t location,
		       const struct trace_line *lines, size_t count)
{
	uint64_t numbers[ENTRY_MAX_NUMBERS], *number = numbers;
	size_t kept = MIN(count, LOCATION_MAX_LINES);

	*number++ = location;
	*number++ = kept;
	for (size_t i = 0; i < kept; i++) {
		/* Past the limit, the outermost function still comes last. */
		const struct trace_line *line = &lines[i + 1 < kept ? i : count - 1];

		*number++ = trace_write_string(writer, line->function);
		*number++ = trace_write_string(writer, line->file);
		*number++ = line->line;
	}
	add_numbers(writer, CATALOG_LINES, numbers, number - numbers);
}

void trace_write_wall_time(struct trace_writer *writer, uint64_t wall_time)
{
	add_numbers(writer, CATALOG_WALL_TIME, &wall_time, 1);
}

/* The census comes after its groups, so that a file cut between them has none. */
void trace_write_census(struct trace_writer *writer, const struct census *census)
{
	uint64_t numbers[9 + ALLOCATOR_COUNT * HEAP_FIGURES] = {
		census->process,
		census->space,
		census->time,
		census->duration,
		trace_write_string(writer, census->refusal),
		census->anonymous,
		census->swapped,
		HEAP_FIGURES,
		ALLOCATOR_COUNT};

	for (guint i = 0; i < census->groups->len; i++) {
		const struct census_group *group = census_group_at(census, i);

		add_numbers(writer, CATALOG_CENSUS_GROUP,
			    (uint64_t[]){trace_write_string(writer, group->type), group->block_size,
					 group->blocks, group->bytes},
			    4);
	}
	memcpy(&numbers[9], census->bytes, sizeof(census->bytes));
	add_numbers(writer, CATALOG_CENSUS, numbers, G_N_ELEMENTS(numbers));
}

void trace_write_change(struct trace_writer *writer, const struct change *change)
{
	encoder_add_change(&writer->encoder, change);
}

bool trace_begin_round(struct trace_writer *writer)
{
	return writer->relay.store && store_begin_round(writer->relay.store);
}

bool trace_renew(struct trace_writer *writer, enum catalog_type type, uint32_t id)
{
	return id && (!writer->relay.store || store_renew(writer->relay.store, type, id));
}

bool trace_knows(struct trace_writer *writer, enum catalog_type type, uint32_t id)
{
	return id && (!writer->relay.store || store_find(writer->relay.store, type, id, NULL));
}

static bool check(struct trace_writer *writer, bool is_last, GError **error)
{
	if (writer->relay.store)
		return writer->relay.flush(writer->relay.context, is_last, error);
	if (writer->failure)
		g_propagate_error(error, trace_write_error(writer->failure));
	return !writer->failure;
}

GError *trace_write_error(int cause)
{
	return g_error_new(G_FILE_ERROR, g_file_error_from_errno(cause),
			   "cannot write the trace: %s. What was written so far can be read.",
			   g_strerror(cause));
}

bool trace_writer_flush(struct trace_writer *writer, GError **error)
{
	encoder_flush(&writer->encoder);
	return check(writer, false, error);
}

bool trace_writer_finish(struct trace_writer *writer, GError **error)
{
	encoder_end(&writer->encoder, CHUNK_END);
	return check(writer, true, error);
}
