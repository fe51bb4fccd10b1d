#include "capture/running.h"

#include <string.h>

#include "symbols/files/descriptors.h"
#include "symbols/files/proc.h"

#define PARENT_FIELD "\nPPid:"
#define DELETED " (deleted)"

static char *read_proc_file(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = proc_path(pid, name);
	g_autofree char *text = NULL;

	if (!path || !g_file_get_contents(path, &text, size, NULL))
		return NULL;
	return g_steal_pointer(&text);
}

GArray *running_pids(void)
{
	return proc_is_ours() ? list_numbers("/proc") : g_array_new(FALSE, FALSE, sizeof(pid_t));
}

GHashTable *running_names(void)
{
	g_autoptr(GArray) pids = running_pids();
	GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < pids->len; i++) {
		char *name = running_name(g_array_index(pids, pid_t, i));

		if (name)
			g_hash_table_add(names, name);
	}
	return names;
}

pid_t running_parent(pid_t pid)
{
	g_autofree char *status = read_proc_file(pid, "status", NULL);
	const char *field = status ? strstr(status, PARENT_FIELD) : NULL;

	return field ? (pid_t)g_ascii_strtoll(field + strlen(PARENT_FIELD), NULL, 10) : 0;
}

char *running_name(pid_t pid)
{
	char *name = read_proc_file(pid, "comm", NULL);

	return name ? g_strchomp(name) : NULL;
}

char *running_program(pid_t pid)
{
	g_autofree char *link = proc_path(pid, "exe");
	g_autofree char *path = link ? g_file_read_link(link, NULL) : NULL;

	if (!path)
		return NULL;
	if (g_str_has_suffix(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	return g_path_get_basename(path);
}

char *running_arguments(pid_t pid, size_t *size)
{
	return proc_is_locked(pid) ? NULL : read_proc_file(pid, "cmdline", size);
}
