#include "capture/errors.h"

G_DEFINE_QUARK(rssblame_recorder_error, recorder_error)

bool recorder_fail(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(RECORDER_ERROR, RECORDER_ERROR_FAILED, format,
						    arguments));
	va_end(arguments);
	return false;
}
