#include "query/stacks/short_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"
/* Arguments this short stay, since they tell one row from another. */
#define KEPT_BYTES 16

/* Not "operator<", Rust's "<T as Trait>::f", Java's ".<init>" or Python's "::<module>". */
static bool opens_arguments(const char *name, const char *at)
{
	size_t before = at - name, word = strlen("operator");

	return *at == '<' && before && (g_ascii_isalnum(at[-1]) || at[-1] == '_') &&
	       (before < word || memcmp(at - word, "operator", word) != 0);
}

/* A name may have been cut before the ">". */
static const char *end_of_arguments(const char *at)
{
	for (unsigned depth = 0; *at; at++) {
		depth += *at == '<';
		if (*at == '>' && at[-1] != '-' && !--depth)
			return at + 1;
	}
	return at;
}

/* From HotSpot's "void app.Store.add(int)". A C++ name has "::" or no dot; or NULL. */
static char *java_method(const char *name)
{
	const char *start = name + strcspn(name, " :("), *end;

	if (*start++ != ' ' || !g_str_has_suffix(name, ")"))
		return NULL;
	end = start + strcspn(start, " :(");
	return *end == '(' && memchr(start, '.', end - start) ? g_strndup(start, end - start)
							      : NULL;
}

char *short_name(const char *name)
{
	char *method = java_method(name);
	GString *out;

	if (method)
		return method;
	out = g_string_new(NULL);
	for (const char *at = name, *end; *at; at = end) {
		if (!strncmp(at, ANONYMOUS, strlen(ANONYMOUS))) {
			end = at + strlen(ANONYMOUS);
			continue;
		}
		end = opens_arguments(name, at) ? end_of_arguments(at) : at + 1;
		if (end - at > KEPT_BYTES)
			g_string_append(out, "<...>");
		else
			g_string_append_len(out, at, end - at);
	}
	return g_string_free(out, FALSE);
}
