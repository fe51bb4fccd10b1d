#include "report/text/escape.h"

#include <stdbool.h>
#include <string.h>

#define ELLIPSIS "..."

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

/* The longest start of `text` that fits in `*columns`, which is lowered by its width. */
static size_t fitting_length(const char *text, unsigned *columns)
{
	const char *at = text;

	for (; *at; at = g_utf8_next_char(at)) {
		gunichar c = g_utf8_get_char(at);
		unsigned width = g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);

		if (width > *columns)
			break;
		*columns -= width;
	}
	return at - text;
}

void append_fitted(GString *out, const char *text, unsigned columns, gboolean pad)
{
	g_autofree char *plain = plain_text(text);
	unsigned left = columns;
	size_t length = fitting_length(plain, &left);
	bool elided = plain[length] && columns > strlen(ELLIPSIS);

	if (elided) {
		left = columns - strlen(ELLIPSIS);
		length = fitting_length(plain, &left);
	}
	g_string_append_len(out, plain, (gssize)length);
	g_string_append_printf(out, "%s%*s", elided ? ELLIPSIS : "", pad ? (int)left : 0, "");
}

static bool needs_json_escape(gunichar c)
{
	return is_control(c) || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&';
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
		g_string_append_len(out, kept, at - kept);
		g_string_append_printf(out, c == '"' || c == '\\' ? "\\%c" : "\\u%04x", c);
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
