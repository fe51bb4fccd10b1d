/* Keeps untrusted names plain text. Invalid UTF-8 becomes U+FFFD in every form. */
#pragma once

#include <glib.h>

/* Valid UTF-8 in which each control character, C1 and bidi controls too, is a space. Free it. */
char *plain_text(const char *text);
char *plain_vprintf(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);
void append_plain(GString *out, const char *text);
/* Plain text cut to `columns` with "...", and padded to them with spaces if `pad`. */
void append_fitted(GString *out, const char *text, unsigned columns, gboolean pad);

/* Breaks plain text at its spaces into lines of `columns`, and indents all but the first. */
void append_wrapped(GString *out, const char *text, unsigned columns);

/* With its quotes. "<", ">" and "&" are escaped too, so that it can stand in a <script>. */
void append_json_string(GString *out, const char *text);
/* Plain text, quoted where needed, with "'" before what a spreadsheet would take for a formula. */
void append_csv_field(GString *out, const char *text);
/* Plain text, quoted for a shell where needed. */
void append_shell_word(GString *out, const char *text);
/* The same for a path, which must not pass for an option. */
void append_shell_path(GString *out, const char *path);
/* Appends " OPTION VALUE" for a shell, or nothing if the value is NULL. */
void append_option(GString *out, const char *option, const char *value);
