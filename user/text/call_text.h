/* System calls and signals, spelled as strace spells them. */
#pragma once

#include <glib.h>

#include "text/units.h"
#include "trace/records.h"

/* "mmap", or "unknown" for a call that a newer recorder added. */
const char *call_text_name(enum call_name name);

/* The decoded arguments of a CHANGE_CALL, ending in NULL. Free them with g_strfreev(). */
char **call_text_arguments(const struct change *call);

/* "0", "0x7f3a00000000" or "-1 EINVAL (Invalid argument)". */
char *call_text_result(const struct change *call);

/* "EINVAL", or NULL if the call succeeded. */
const char *call_text_error(const struct change *call);

/* "munmap(0x7f3a00000000, 8192) = 0". */
char *call_text(const struct change *call);

/* "SIGSEGV", or "signal 40" for one with no name. */
struct short_text signal_text(int number);
