/* Names as Prometheus and the profile stores get them. */
#pragma once

/* What stands for all that is too small to be named. */
#define OTHER_LABEL "[other]"

/* Plain text, cut to a size that every store takes. The caller frees it. */
char *fleet_text(const char *text);
/* Names and untrusted values in turn, of those that the path gives. Free it with g_strfreev(). */
char **cgroup_labels(const char *cgroup);
