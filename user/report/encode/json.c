#include "report/encode/json.h"

#include <inttypes.h>

#include "query/stacks/scripts.h"
#include "text/escape.h"
#include "text/units.h"

/* Deeper values stay on one line, so that each stack, process or sample is a line. */
#define MAX_INDENTED_DEPTH 2

static void new_line(struct json *json, unsigned indent)
{
	fprintf(json->out, "\n%*s", (int)indent * 2, "");
}

/* Keys are the program's own, and need no escapes. */
static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputc_unlocked(',', json->out);
	if (json->depth && json->depth <= MAX_INDENTED_DEPTH)
		new_line(json, json->depth);
	else if (json->needs_comma)
		fputc_unlocked(' ', json->out);
	if (key) {
		fputc_unlocked('"', json->out);
		fputs_unlocked(key, json->out);
		fputs_unlocked("\": ", json->out);
	}
	json->needs_comma = true;
}

void json_ready(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	fputs_unlocked(text, json->out);
}

static void begin_container(struct json *json, const char *key, const char *bracket)
{
	json_ready(json, key, bracket);
	json->depth++;
	json->needs_comma = false;
}

static void end_container(struct json *json, char bracket)
{
	if (json->needs_comma && json->depth <= MAX_INDENTED_DEPTH)
		new_line(json, json->depth - 1);
	fputc_unlocked(bracket, json->out);
	json->needs_comma = --json->depth > 0;
	if (!json->depth)
		fputc_unlocked('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
	begin_container(json, key, "{");
}

void json_end_object(struct json *json)
{
	end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin_container(json, key, "[");
}

void json_end_array(struct json *json)
{
	end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	g_autoptr(GString) quoted = g_string_sized_new(64);

	if (text)
		append_json_string(quoted, text);
	json_ready(json, key, text ? quoted->str : "null");
}

void json_int(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_ready(json, key, value ? "true" : "false");
}

void json_seconds(struct json *json, const char *key, uint64_t nanoseconds)
{
	json_ready(json, key, seconds_text(nanoseconds).text);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	begin_value(json, key);
	fprintf(json->out, "\"0x%" PRIx64 "\"", address);
}

void json_begin_document(struct json *json, const struct trace *trace)
{
	const struct trace_summary *summary = trace_summary(trace);

	json_begin_object(json, NULL);
	json_int(json, "version", JSON_VERSION);
	json_bool(json, "complete", summary->complete);
	json_string(json, "damage", summary->damage);
	json_int(json, "lost_events", (int64_t)summary->lost_events);
	json_int(json, "lost_stacks", (int64_t)summary->lost_stacks);
}

void json_process(struct json *json, const struct trace_process *process)
{
	json_int(json, "pid", process->pid);
	json_string(json, "process", process->pid_text);
}

void render_json_frames(GString *out, const GArray *frames)
{
	g_string_append_c(out, '[');
	for (guint i = 0; i < frames->len; i++) {
		const struct frame *frame = &g_array_index(frames, struct frame, i);

		append_json_string(g_string_append(out, i ? ", {\"name\": " : "{\"name\": "),
				   frame->name);
		if (*frame->file)
			append_json_string(g_string_append(out, ", \"file\": "), frame->file);
		if (frame->line)
			g_string_append_printf(out, ", \"line\": %u", frame->line);
		if (*frame->module)
			append_json_string(g_string_append(out, ", \"module\": "), frame->module);
		if (frame->kind == FRAME_INTERPRETED)
			append_json_string(g_string_append(out, ", \"language\": "),
					   frame->language->key);
		g_string_append(out, frame->inlined ? ", \"inlined\": true}" : "}");
	}
	g_string_append_c(out, ']');
}
