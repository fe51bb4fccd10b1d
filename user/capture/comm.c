#include "capture/comm.h"

#include <string.h>

#include "capture/running.h"

#define KEPT_BYTES (COMM_BYTES - 1)
/* A script comes after its interpreter and one option. */
#define NAMING_ARGUMENTS 3

/* The name of the file that a process was started as, if the kernel would cut that to `comm`. */
static char *whole_name(const char *comm, const char *arguments, size_t size)
{
	size_t at = 0;

	for (int i = 0; i < NAMING_ARGUMENTS && at < size; i++) {
		g_autofree char *argument = g_strndup(arguments + at, size - at);
		g_autofree char *name = g_path_get_basename(argument);

		if (!strncmp(name, comm, KEPT_BYTES))
			return g_steal_pointer(&name);
		at += strlen(argument) + 1;
	}
	return NULL;
}

/* A script or a link gives a process another name than its program's, but is no new name. */
static bool is_renamed(pid_t pid)
{
	size_t size = 0;
	g_autofree char *comm = running_name(pid), *arguments = running_arguments(pid, &size);
	g_autofree char *name = comm && arguments ? whole_name(comm, arguments, size) : NULL;

	return !name || strpbrk(name, " :"); /* a title, such as "server: worker" */
}

GArray *comm_find_renamed(const char *name)
{
	GArray *pids = running_pids();

	for (guint i = pids->len; i-- > 0;) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autofree char *program = running_program(pid);

		if (g_strcmp0(program, name) != 0 || !is_renamed(pid))
			g_array_remove_index_fast(pids, i);
	}
	return pids;
}

static bool is_other_program(const char *wanted, const char *arguments, size_t size)
{
	g_autofree char *name = arguments ? whole_name(wanted, arguments, size) : NULL;
	size_t length = strlen(wanted);

	/* A title may go on after the name. */
	return name && (strncmp(name, wanted, length) != 0 || !strchr(" :", name[length]));
}

bool comm_rejects(const char *name, GHashTable *rejected, const struct process_event *event)
{
	void *pid = GUINT_TO_POINTER(event->pid);
	enum process_cause cause = event->head.cause;
	g_autofree char *arguments = NULL;
	bool rejects = false;
	size_t size = 0;

	if (strlen(name) <= KEPT_BYTES)
		return false;
	if (cause == PROCESS_EXEC) {
		rejects = is_other_program(name, event->command, sizeof(event->command));
	} else if (cause == PROCESS_ATTACH || cause == PROCESS_RECOVER) {
		arguments = running_arguments((pid_t)event->pid, &size);
		rejects = is_other_program(name, arguments, size);
	} else if (cause == PROCESS_FORK) {
		rejects = g_hash_table_contains(rejected, GUINT_TO_POINTER(event->parent_pid));
	} else if (cause != PROCESS_EXIT && cause != PROCESS_LEAVE) {
		return false; /* the resolver knows neither the process nor its space */
	}
	if (rejects)
		g_hash_table_add(rejected, pid);
	else
		g_hash_table_remove(rejected, pid);
	return rejects;
}
