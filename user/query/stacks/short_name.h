/* Function names for people. Outputs for scripts keep them whole. */
#pragma once

/*
 * "Cache<...>::put" for a template with long arguments, and without "(anonymous namespace)::".
 * A Java method loses its types. Untrusted; the caller frees it.
 */
char *short_name(const char *name);
