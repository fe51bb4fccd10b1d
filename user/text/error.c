#include "text/error.h"

#define MAX_CHOICES 12

G_DEFINE_QUARK(rssblame_report_error, report_error)

bool report_set_error(GError **error, enum report_error code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(REPORT_ERROR, code, format, arguments));
	va_end(arguments);
	return false;
}

char *choices_text(const GPtrArray *choices, const char *things)
{
	const char *shown[MAX_CHOICES + 2] = {NULL};
	g_autofree char *list = NULL;
	unsigned count = 0;

	for (guint i = 0; i < choices->len && count <= MAX_CHOICES; i++)
		if (*(const char *)choices->pdata[i] && !g_strv_contains(shown, choices->pdata[i]))
			shown[count++] = choices->pdata[i];
	if (!count)
		return g_strdup_printf("It has no %s.", things);
	if (count > MAX_CHOICES)
		shown[MAX_CHOICES] = "and more that `rssblame info` lists";
	list = g_strjoinv(", ", (char **)shown);
	return g_strdup_printf("Its %s are: %s.", things, list);
}
