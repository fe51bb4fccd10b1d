/* The names that a process goes by. */
#pragma once

#include "trace/reader.h"

/*
 * What its program is called by a later instant. Figures go under the name at their window's end,
 * so that a new name does not pass for growth.
 */
const struct trace_identity *identity_at(const struct trace_identity *identity, struct instant at);

/* Its name, whole if the kernel cut it and the command line has the rest. Untrusted; free it. */
char *identity_name(const struct trace_identity *identity);
bool identity_has_name(const struct trace_identity *identity, const char *name);
/* Whether its command line begins with a program of that name. */
bool identity_was_started_as(const struct trace_identity *identity, const char *name);

/* Whether someone who typed the one may have meant the other. */
bool names_are_near(const char *one, const char *other);
