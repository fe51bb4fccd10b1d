#include "symbols/scripts/script_stacks.h"

#include "containers/interner.h"
#include "symbols/scripts/language.h"

/* Past it, lines that come again get a second location. */
#define KNOWN_LOCATIONS 100000

struct function {
	int32_t first_line, first_position;
	uint32_t file, lines, size; /* where these start in `bytes`, and where all ends */
	char bytes[];		    /* its name comes first */
};

struct thread {
	uint32_t space;
	uint64_t key;
	GByteArray *parts[SCRIPT_STACK]; /* null unless one is on its way */
	char *file;
};

struct script_stacks {
	struct script_cache *cache;
	GHashTable *threads;
	Interner *locations;
	uint32_t modules[LANGUAGE_COUNT];
	uint64_t last_address;
};

static void drop_part(struct thread *thread, enum script_part part)
{
	g_clear_pointer(&thread->parts[part], g_byte_array_unref);
}

static void destroy_thread(void *data)
{
	struct thread *thread = data;

	for (int part = 0; part < SCRIPT_STACK; part++)
		drop_part(thread, part);
	g_free(thread->file);
	g_free(thread);
}

struct script_stacks *script_stacks_create(struct script_cache *cache)
{
	struct script_stacks *stacks = g_new0(struct script_stacks, 1);

	stacks->cache = cache;
	stacks->threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
	return stacks;
}

void script_stacks_destroy(struct script_stacks *stacks)
{
	g_hash_table_unref(stacks->threads);
	interner_destroy(stacks->locations);
	g_free(stacks);
}

/* A file's name that is not UTF-8 has its bytes as surrogates, as in PEP 383. */
static char *decode_text(const struct script_event *event)
{
	const uint8_t *bytes = (const uint8_t *)(event + 1);
	struct byte_reader reader = {bytes, bytes + event->size};
	size_t width = CLAMP(event->head.flags, 1, sizeof(gunichar));
	GString *text = g_string_sized_new(event->size);

	for (uint64_t point; read_fixed(&reader, width, &point);)
		if (point >= 0xdc80 && point <= 0xdcff)
			g_string_append_c(text, (char)point);
		else
			g_string_append_unichar(text, point && g_unichar_validate(point) ? point
											 : 0xfffd);
	return g_string_free(text, FALSE);
}

static void add_function(struct script_stacks *stacks, const struct script_event *event,
			 const char *file, const GByteArray *lines)
{
	g_autofree char *name = decode_text(event);
	struct function head = {event->first_line, event->first_position, .file = strlen(name) + 1};
	struct function *function;

	head.lines = head.file + strlen(file) + 1;
	head.size = head.lines + (lines ? lines->len : 0);
	function = script_cache_add(stacks->cache, KIND_FUNCTION, event->key,
				    sizeof(head) + head.size);
	*function = head;
	memcpy(function->bytes, name, head.file);
	memcpy(function->bytes + head.file, file, head.lines - head.file);
	if (lines && lines->len)
		memcpy(function->bytes + head.lines, lines->data, lines->len);
}

static uint32_t location_of(struct script_stacks *stacks, unsigned language, struct trace_line line)
{
	struct trace_writer *writer = stacks->cache->sink->writer;
	uint32_t *module = &stacks->modules[language], *location;

	if (!trace_renew(writer, CATALOG_MODULE, *module))
		*module = trace_write_module(
			writer, &(struct trace_module){.path = language_of(language)->module});
	if (!stacks->locations || interner_count(stacks->locations) == KNOWN_LOCATIONS) {
		interner_destroy(stacks->locations);
		stacks->locations = interner_create(4 * sizeof(uint32_t), sizeof(uint32_t));
	}
	location = interner_get(stacks->locations,
				(uint32_t[]){*module, trace_write_string(writer, line.function),
					     trace_write_string(writer, line.file), line.line},
				NULL);
	if (!trace_renew(writer, CATALOG_LOCATION, *location)) {
		*location = trace_write_location(writer, *module, ++stacks->last_address);
		trace_write_lines(writer, *location, &line, 1);
	}
	return *location;
}

static uint32_t line_of(const struct function *function, const struct interpreter *interpreter,
			int64_t position)
{
	const uint8_t *bytes = (const uint8_t *)function->bytes;
	struct byte_reader table = {bytes + function->lines, bytes + function->size};
	int64_t line =
		language_of(interpreter->language)
			->line_at(interpreter->version, table, function->first_line, position);

	return function->first_line > 0 && line > 0 && line <= INT32_MAX ? line : 0;
}

static void add_stack(struct script_stacks *stacks, uint64_t key, const GByteArray *part,
		      const struct interpreter *interpreter)
{
	const struct script_frame *frames = (const void *)part->data;
	size_t count = part->len / sizeof(*frames);
	struct script_stack *stack =
		script_cache_add(stacks->cache, KIND_SCRIPT_STACK, key,
				 sizeof(*stack) + count * sizeof(*stack->frames));

	for (const struct script_frame *frame = frames; frame < frames + count; frame++) {
		struct script_stack_frame named = {.code = CODE_UNREAD};
		const struct function *function =
			script_cache_find(stacks->cache, KIND_FUNCTION, frame->code);

		if (frame->code < CODE_FIRST_KEY)
			named = (struct script_stack_frame){0, frame->code, frame->position};
		else if (function && (int64_t)frame->position < function->first_position)
			continue;
		else if (function)
			named.location = location_of(
				stacks, interpreter->language,
				(struct trace_line){
					function->bytes, function->bytes + function->file,
					line_of(function, interpreter, (int64_t)frame->position)});
		stack->frames[stack->count++] = named;
	}
}

/* A part that found no room is sent again from its start. */
static void add_piece(struct thread *thread, enum script_part part,
		      const struct script_event *event)
{
	if (!thread->parts[part])
		thread->parts[part] = g_byte_array_new();
	g_byte_array_set_size(thread->parts[part], MIN(event->offset, thread->parts[part]->len));
	g_byte_array_append(thread->parts[part], (const uint8_t *)(event + 1), event->size);
}

void script_stacks_observe(struct script_stacks *stacks, const struct script_event *event,
			   const struct interpreter *interpreter)
{
	void *tid = GUINT_TO_POINTER(event->head.tid);
	struct thread *thread = g_hash_table_lookup(stacks->threads, tid);

	if (!thread)
		g_hash_table_insert(stacks->threads, tid, thread = g_new0(struct thread, 1));
	switch (event->head.cause) {
	case SCRIPT_FILE:
		g_free(thread->file);
		thread->file = decode_text(event);
		break;
	case SCRIPT_NAME:
		add_function(stacks, event, thread->file ? thread->file : "",
			     thread->parts[SCRIPT_LINES]);
		drop_part(thread, SCRIPT_LINES);
		break;
	case SCRIPT_STACK:
		thread->space = event->head.space;
		thread->key = event->key;
		if (!event->size)
			break;
		add_piece(thread, SCRIPT_FRAMES, event);
		add_stack(stacks, event->key, thread->parts[SCRIPT_FRAMES], interpreter);
		drop_part(thread, SCRIPT_FRAMES);
		break;
	default:
		add_piece(thread, event->head.cause, event);
	}
}

uint64_t script_stacks_current(const struct script_stacks *stacks, const struct event *event)
{
	const struct thread *thread =
		g_hash_table_lookup(stacks->threads, GUINT_TO_POINTER(event->tid));

	return thread && thread->space == event->space ? thread->key : SCRIPT_NO_FRAMES;
}

void script_stacks_forget_thread(struct script_stacks *stacks, uint32_t tid)
{
	g_hash_table_remove(stacks->threads, GUINT_TO_POINTER(tid));
}
