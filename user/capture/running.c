#include "capture/running.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"

#define PARENT_FIELD "\nPPid:"
#define DELETED " (deleted)"

static bool proc_is_ours(void)
{
	static pid_t self; /* as /proc numbers us. After a fork it is read again. */

	if (self != getpid()) {
		g_autofree char *link = g_file_read_link("/proc/self", NULL);

		self = link ? (pid_t)g_ascii_strtoll(link, NULL, 10) : 0;
	}
	return self == getpid();
}

static char *read_proc_file(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	g_autofree char *text = NULL;

	if (!proc_is_ours() || !g_file_get_contents(path, &text, size, NULL))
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
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *path = g_file_read_link(link, NULL);

	if (!path)
		return NULL;
	if (g_str_has_suffix(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	return g_path_get_basename(path);
}

int running_open_memory(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);

	return proc_is_ours() ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

char *running_arguments(pid_t pid, size_t *size)
{
	return read_proc_file(pid, "cmdline", size);
}
