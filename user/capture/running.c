#include "capture/running.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define PARENT_FIELD "\nPPid:"
#define DELETED " (deleted)"

static bool proc_is_ours(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return self && g_ascii_strtoll(self, NULL, 10) == getpid();
}

static char *read_entry(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	g_autofree char *text = NULL;

	if (!proc_is_ours() || !g_file_get_contents(path, &text, size, NULL))
		return NULL;
	return g_steal_pointer(&text);
}

GArray *running_pids(void)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GDir) proc = proc_is_ours() ? g_dir_open("/proc", 0, NULL) : NULL;

	for (const char *name; proc && (name = g_dir_read_name(proc));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);

		if (pid)
			g_array_append_val(pids, pid);
	}
	return pids;
}

GStrv running_names(void)
{
	g_autoptr(GArray) pids = running_pids();
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char **list = NULL;

	for (guint i = 0; i < pids->len; i++) {
		char *name = running_name(g_array_index(pids, pid_t, i));

		if (name)
			g_hash_table_add(names, name);
	}
	list = (char **)g_hash_table_get_keys_as_array(names, NULL);
	return g_strdupv(list);
}

pid_t running_parent(pid_t pid)
{
	g_autofree char *status = read_entry(pid, "status", NULL);
	const char *field = status ? strstr(status, PARENT_FIELD) : NULL;

	return field ? (pid_t)g_ascii_strtoll(field + strlen(PARENT_FIELD), NULL, 10) : 0;
}

char *running_name(pid_t pid)
{
	char *name = read_entry(pid, "comm", NULL);

	return name ? g_strchomp(name) : NULL;
}

char *running_program(pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *path = g_file_read_link(link, NULL);

	if (!path)
		return NULL;
	if (g_str_has_suffix(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	return g_path_get_basename(path);
}

char *running_arguments(pid_t pid, size_t *size)
{
	return read_entry(pid, "cmdline", size);
}
