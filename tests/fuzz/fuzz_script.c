/* What a hostile interpreter can make the tracer send: any bytes, in any order of parts. */
#include "fuzz.h"
#include "python.h"
#include "symbols/files/bytes.h"
#include "symbols/scripts/interleave.h"
#include "trace_builder.h"

/* Few keys, so that frames find their functions. */
#define KEYS 8

static void do_nothing(void *context G_GNUC_UNUSED)
{
}

/* Null at the input's end. */
static struct script_event *read_event(struct byte_reader *input)
{
	struct script_frame *frames;
	struct script_event *event;
	const uint8_t *head = input->next;

	if (!skip_bytes(input, 5) || !skip_bytes(input, head[0]))
		return NULL;
	event = g_malloc(sizeof(*event) + head[0]);
	*event =
		(struct script_event){{.cause = head[1] % (SCRIPT_STACK + 1), .flags = head[2] % 8},
				      .key = head[2] / 8 % KEYS,
				      .offset = head[3] * sizeof(*frames),
				      .size = head[0],
				      .first_line = (int32_t)((uint32_t)head[4] << head[3] % 32)};
	frames = memcpy(event + 1, head + 5, event->size);
	for (size_t i = 0; event->head.cause >= SCRIPT_FRAMES && i < event->size / sizeof(*frames);
	     i++)
		frames[i].code %= KEYS;
	return event;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct unwound unwound = {{1, 1, 1}, {0, 1, 0}, {0x100, 0x200, 0x300}, .count = 3};
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	struct symbols_sink sink = {builder->writer, do_nothing, NULL};
	struct interpreter python = {.language = LANGUAGE_PYTHON,
				     .version = PYTHON_FIRST_MINOR + size % 3,
				     .loop_size = 1};
	struct byte_reader input = {data, data + size};
	struct script_cache cache;
	struct script_stacks *stacks = script_stacks_create(&cache);
	struct interleaver *interleaver = interleaver_create(&cache);
	struct trace *trace;

	script_cache_init(&cache, &sink);
	trace_write_location(builder->writer, 0, 0);
	for (struct script_event *event; (event = read_event(&input)); g_free(event)) {
		script_stacks_observe(stacks, event, &python);
		interleaver_join(interleaver, interleaver_keep(interleaver, &python, 0, &unwound),
				 script_stacks_current(stacks, &event->head));
	}
	trace = builder_open(builder);
	g_assert_true(trace_summary(trace)->complete);
	trace_close(trace);
	interleaver_destroy(interleaver);
	script_stacks_destroy(stacks);
	script_cache_clear(&cache);
	return 0;
}
