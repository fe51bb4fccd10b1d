#include "log.h"

#include <inttypes.h>
#include <string.h>

#include "log_types.h"

#define MAX_ENTRY_BYTES (sizeof(struct process_event) + FILE_NAME_BYTES)

static uint64_t value_at(const struct log_field *field, const char *bytes, size_t index)
{
	unsigned spare_bits = (sizeof(uint64_t) - field->size) * CHAR_BIT;
	uint64_t value = 0;

	memcpy(&value, bytes + index * field->stride, field->size);
	if (field->notation == NOTATION_SIGNED)
		return (int64_t)(value << spare_bits) >> spare_bits;
	return value;
}

static void format_numbers(GString *text, const struct log_field *field, const char *bytes)
{
	size_t count = field->count;

	while (count && !value_at(field, bytes, count - 1))
		count--;
	if (count)
		g_string_append_printf(text, " %s", field->name);
	for (size_t i = 0; i < count; i++) {
		g_string_append_c(text, i ? ',' : '=');
		g_string_append_printf(text,
				       field->notation == NOTATION_HEX ? "%#" PRIx64 : "%" PRId64,
				       value_at(field, bytes, i));
	}
}

static void format_fields(GString *text, const struct log_field *field, const void *entry,
			  size_t size)
{
	for (; field->name && field->offset < size; field++) {
		const char *bytes = (const char *)entry + field->offset;

		if (field->notation != NOTATION_TEXT) {
			format_numbers(text, field, bytes);
		} else if (*bytes) {
			g_autofree char *value = g_strndup(bytes, field->size - 1);

			g_string_append_printf(text, " %s=", field->name);
			g_string_append_uri_escaped(text, value, "[]:/", FALSE);
		}
	}
}

size_t log_size_of(const struct event *event)
{
	if (event->type == EVENT_REGION)
		return sizeof(struct region_event) +
		       ((const struct region_event *)event)->path_size;
	return log_types[event->type].size;
}

void log_format(GString *text, const struct event *event)
{
	const struct log_type *type = &log_types[event->type];

	if (!type->name || (type->causes && !type->causes[event->cause]))
		g_error("log_types.c has no name for type %d, cause %d", event->type, event->cause);
	g_string_append(text, type->name);
	if (type->causes)
		g_string_append_printf(text, ".%s", type->causes[event->cause]);
	format_fields(text, log_head_fields, event, log_size_of(event));
	format_fields(text, type->fields, event, log_size_of(event));
	g_string_append_c(text, '\n');
}

static bool parse_type(const char *word, struct event *event)
{
	size_t length = strcspn(word, ".");

	for (event->type = 0; event->type < LOG_TYPES; event->type++) {
		const struct log_type *type = &log_types[event->type];

		if (!type->name || strncmp(type->name, word, length) != 0 || type->name[length])
			continue;
		if (!type->causes || !word[length])
			return !type->causes && !word[length];
		for (event->cause = 0; event->cause < CALL_COUNT; event->cause++)
			if (!g_strcmp0(type->causes[event->cause], word + length + 1))
				return true;
	}
	return false;
}

static const struct log_field *find_field(const struct log_field *field, const char *word)
{
	for (; field->name; field++)
		if (g_str_has_prefix(word, field->name) && word[strlen(field->name)] == '=')
			return field;
	return NULL;
}

static bool parse_value(const struct log_field *field, char *text, char *bytes)
{
	if (field->notation == NOTATION_TEXT) {
		g_autofree char *value = g_uri_unescape_string(text, NULL);

		return value && g_strlcpy(bytes, value, field->size) < field->size;
	}
	for (size_t i = 0; i < field->count; i++, text++) {
		uint64_t value = g_ascii_strtoull(text, &text, 0);

		memcpy(bytes + i * field->stride, &value, field->size);
		if (value_at(field, bytes, i) != value)
			return false;
		if (*text != ',')
			return !*text;
	}
	return false;
}

/* Returns the word that it does not understand, or NULL. */
static const char *parse_line(char *line, struct event *event)
{
	char *word = strsep(&line, " ");

	if (!parse_type(word, event))
		return word;
	while ((word = strsep(&line, " "))) {
		const struct log_field *field = find_field(log_head_fields, word);

		field = field ? field : find_field(log_types[event->type].fields, word);
		if (!field ||
		    !parse_value(field, strchr(word, '=') + 1, (char *)event + field->offset))
			return word;
	}
	if (event->type == EVENT_REGION) {
		struct region_event *region = (struct region_event *)event;
		size_t length = strlen((char *)(region + 1));

		region->path_size = length ? length + 1 : 0;
	}
	return NULL;
}

GPtrArray *log_parse(const char *text, GError **error)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
	unsigned number = 2;

	if (!g_str_has_prefix(text, LOG_HEADER) || !g_str_has_suffix(text, "\n")) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "this is no whole event log of the present version. Save it again.");
		return NULL;
	}
	for (text += strlen(LOG_HEADER); *text; text = strchr(text, '\n') + 1, number++) {
		g_autofree char *line = g_strndup(text, strchr(text, '\n') - text);
		g_autofree struct event *event = g_malloc0(MAX_ENTRY_BYTES);
		const char *unknown = parse_line(line, event);

		if (unknown) {
			g_set_error(
				error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
				"line %u: `%s` does not fit the events as they are now. Mend the "
				"log, or save it again.",
				number, unknown);
			return NULL;
		}
		/* No more than its size, so that a sanitizer sees a read past its end. */
		g_ptr_array_add(entries, g_memdup2(event, log_size_of(event)));
	}
	return g_steal_pointer(&entries);
}
