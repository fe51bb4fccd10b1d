#include "capture/errors.h"

GQuark recorder_error_quark(void)
{
	return g_quark_from_static_string("rssblame-recorder-error");
}

bool recorder_fail(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(RECORDER_ERROR, RECORDER_ERROR_FAILED, format,
						    arguments));
	va_end(arguments);
	return false;
}
