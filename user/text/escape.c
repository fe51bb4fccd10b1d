#include "text/escape.h"

#include <stdbool.h>
#include <string.h>

#define ELLIPSIS "..."
#define MOST_BYTES_PER_COLUMN 8 /* a character and a combining mark */

/*
 * Line separators and bidi controls can make a line show as something that it is not. XML forbids
 * U+FFFE and U+FFFF.
 */
static bool is_control(gunichar c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

static gunichar character_at(const char *text)
{
	return (guchar)*text < 0x80 ? (gunichar)*text : g_utf8_get_char(text);
}

void append_plain(GString *out, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	const char *kept = valid, *at = valid;

	for (; *at; at = g_utf8_next_char(at)) {
		if (!is_control(character_at(at)))
			continue;
		g_string_append_len(out, kept, at - kept);
		g_string_append_c(out, ' ');
		kept = g_utf8_next_char(at);
	}
	g_string_append_len(out, kept, at - kept);
}

char *plain_text(const char *text)
{
	GString *out = g_string_new(NULL);

	append_plain(out, text);
	return g_string_free(out, FALSE);
}

char *plain_vprintf(const char *format, va_list arguments)
{
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	return plain_text(text);
}

static unsigned width_of(gunichar c)
{
	if (c < 0x80)
		return 1;
	return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

/* The longest start of `text` that fits in `*columns`, which is lowered by its width. */
static size_t fitting_length(const char *text, unsigned *columns)
{
	const char *at = text;

	for (; *at; at = g_utf8_next_char(at)) {
		unsigned width = width_of(character_at(at));

		if (width > *columns)
			break;
		*columns -= width;
	}
	return at - text;
}

void append_fitted(GString *out, const char *text, unsigned columns, gboolean pad)
{
	/* However long the text, only its start is looked at. */
	g_autofree char *start =
		g_strndup(text, strnlen(text, (columns + 1UL) * MOST_BYTES_PER_COLUMN));
	g_autofree char *plain = plain_text(start);
	unsigned left = columns;
	size_t length = fitting_length(plain, &left);
	bool elided = plain[length] && columns > strlen(ELLIPSIS);

	if (elided) {
		left = columns - strlen(ELLIPSIS);
		length = fitting_length(plain, &left);
	}
	g_string_append_len(out, plain, (gssize)length);
	if (elided)
		g_string_append(out, ELLIPSIS);
	if (pad)
		g_string_append_printf(out, "%*s", (int)left, "");
}

static bool needs_json_escape(gunichar c)
{
	return is_control(c) || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&';
}

/* Without printf(), which would take seconds over a trace's worth of hostile names. */
static void append_json_escape(GString *out, gunichar c)
{
	size_t start = out->len;
	char *at;

	if (c == '"' || c == '\\') {
		g_string_append_c(g_string_append_c(out, '\\'), (char)c);
		return;
	}
	at = g_string_set_size(out, start + strlen("\\u0000"))->str + start;
	*at++ = '\\';
	*at++ = 'u';
	for (int shift = 12; shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[c >> shift & 0xf];
}

void append_wrapped(GString *out, const char *text, unsigned columns)
{
	/* A number stays with its unit. */
	g_auto(GStrv) words =
		g_regex_split_simple("(?<!\\d) | (?!([KMGT]iB|B|[mun]?s)\\b)", text, 0, 0);
	glong used = 0;

	for (char **word = words; *word; word++) {
		glong width = g_utf8_strlen(*word, -1);
		bool breaks = used && used + 1 + width > columns;

		g_string_append(out, breaks ? "\n  " : used ? " " : "");
		g_string_append(out, *word);
		used = (breaks ? 2 : used + !!used) + width;
	}
	g_string_append_c(out, '\n');
}

void append_json_string(GString *out, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	const char *kept = valid, *at = valid;

	g_string_append_c(out, '"');
	for (; *at; at = g_utf8_next_char(at)) {
		gunichar c = character_at(at);

		if (!needs_json_escape(c))
			continue;
		if (at > kept)
			g_string_append_len(out, kept, at - kept);
		append_json_escape(out, c);
		kept = g_utf8_next_char(at);
	}
	g_string_append_len(out, kept, at - kept);
	g_string_append_c(out, '"');
}

void append_csv_field(GString *out, const char *text)
{
	g_autoptr(GString) field = g_string_new(NULL);
	char first;

	append_plain(field, text);
	first = field->str[strspn(field->str, " ")];
	if (first && strchr("=+-@", first))
		g_string_prepend_c(field, '\'');
	if (strpbrk(field->str, "\",;")) {
		g_string_replace(field, "\"", "\"\"", 0);
		g_string_append_printf(out, "\"%s\"", field->str);
	} else {
		g_string_append(out, field->str);
	}
}

void append_shell_word(GString *out, const char *text)
{
	static const char harmless[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "@%+=:,./-_#";
	g_autofree char *plain = plain_text(text);
	g_autofree char *quoted = g_shell_quote(plain);
	bool is_bare = *plain && *plain != '#' && !plain[strspn(plain, harmless)];

	g_string_append(out, is_bare ? plain : quoted);
}

void append_shell_path(GString *out, const char *path)
{
	append_shell_word(g_string_append(out, *path == '-' ? "./" : ""), path);
}

void append_option(GString *out, const char *option, const char *value)
{
	if (!value)
		return;
	g_string_append_printf(out, " %s ", option);
	append_shell_word(out, value);
}
