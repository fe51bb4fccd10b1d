#include "report/fleet/labels.h"

#include "text/escape.h"
#include "trace/service_names.h"

/* Pyroscope refuses a label of more than 2048. */
#define MOST_BYTES 1024
#define ELLIPSIS "..."

char *fleet_text(const char *text)
{
	g_autofree char *start = g_strndup(text, strnlen(text, MOST_BYTES + 1));
	char *plain = plain_text(start);

	if (strlen(plain) > MOST_BYTES)
		memcpy(g_utf8_prev_char(plain + MOST_BYTES - strlen(ELLIPSIS) + 1), ELLIPSIS,
		       sizeof(ELLIPSIS));
	return plain;
}

char **cgroup_labels(const char *cgroup)
{
	g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
	g_autofree char *container = cgroup_container(cgroup);
	g_autofree char *pod = cgroup_pod(cgroup);

	if (*cgroup)
		g_strv_builder_add_many(labels, "cgroup", cgroup, NULL);
	if (container)
		g_strv_builder_add_many(labels, "container", container, NULL);
	if (pod)
		g_strv_builder_add_many(labels, "pod", pod, NULL);
	return g_strv_builder_end(labels);
}
