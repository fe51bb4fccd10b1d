#include "query/replay/selection.h"

#include <string.h>

#include "text/error.h"
#include "trace/process_names.h"

struct selection {
	const struct trace *trace;
	GHashTable *identities, *processes; /* sets; NULL for all */
};

typedef bool identity_test(const struct trace_identity *identity, const char *wanted);

/* A spec in the form that a trace uses. NULL matches all. */
struct criteria {
	GHashTable *pids; /* a set of pid_text */
	const char *comm, *cgroup, *service;
	identity_test *comm_test;
};

static bool has_comm(const struct trace_identity *identity, const char *comm)
{
	return !comm || identity_has_name(identity, comm);
}

static bool is_in_cgroup(const struct trace_identity *identity, const char *path)
{
	size_t length = path ? strlen(path) : 0;

	return length <= 1 || (!strncmp(identity->cgroup, path, length) &&
			       (identity->cgroup[length] == '/' || !identity->cgroup[length]));
}

static bool is_of_service(const struct trace_identity *identity, const char *name)
{
	return !name || !g_ascii_strcasecmp(identity->service->name, name);
}

/* The path from the cgroup root, whether it was typed so or as a path in the file system. */
static char *cgroup_path(const char *typed)
{
	static const char *const mounts[] = {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/"};
	g_autofree char *path = g_canonicalize_filename(typed, "/");
	g_autofree char *folder = g_strconcat(path, "/", NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
		if (g_str_has_prefix(folder, mounts[i]))
			return g_canonicalize_filename(folder + strlen(mounts[i]), "/");
	return g_steal_pointer(&path);
}

static bool add_pid(GHashTable *pids, const char *text, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, "#", 2);
	guint64 pid, ordinal = 1;

	if (!parts[0] || !g_ascii_string_to_unsigned(parts[0], 10, 0, G_MAXUINT32, &pid, NULL) ||
	    (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 1, G_MAXUINT32, &ordinal, NULL)))
		return usage_fail(
			error, "--pid: '%s' is not a PID. Write it like 1234, 1234#2 or 1234,1240.",
			text);
	g_hash_table_add(pids, ordinal > 1 ? g_strdup_printf("%u#%u", (guint)pid, (guint)ordinal)
					   : g_strdup_printf("%u", (guint)pid));
	return true;
}

static bool parse_pids(GHashTable *pids, const char *text, GError **error)
{
	g_auto(GStrv) items = g_strsplit_set(text, ", \t\r\n", -1);

	for (char **item = items; *item; item++)
		if (**item && !add_pid(pids, *item, error))
			return false;
	return g_hash_table_size(pids) || add_pid(pids, text, error);
}

/* The identity after the run of one program, which starts at `first`; NULL if there is none. */
static const struct trace_identity *next_program(const struct trace_identity *first)
{
	do
		first = first->next;
	while (first && first->cause == CHANGE_PROCESS_RENAME);
	return first;
}

/*
 * A name that a process took for itself selects the whole run of its program. One that it only
 * inherited at its fork selects it just while it has it.
 */
static bool program_matches(const struct trace_identity *first, identity_test *test,
			    const char *wanted)
{
	const struct trace_process *parent = first->process->parent;
	const struct trace_identity *end = next_program(first);
	bool is_inherited = first->cause == CHANGE_PROCESS_START && parent && first->first.time;

	for (const struct trace_identity *at = is_inherited ? first->next : first; at != end;
	     at = at->next)
		if (test(at, wanted))
			return true;
	return false;
}

static void select_program(struct selection *selection, const struct trace_identity *first,
			   const struct criteria *criteria)
{
	const struct trace_identity *end = next_program(first);
	bool by_comm = program_matches(first, criteria->comm_test, criteria->comm);
	bool by_cgroup = program_matches(first, is_in_cgroup, criteria->cgroup);

	for (const struct trace_identity *at = first; at != end; at = at->next) {
		if (is_of_service(at, criteria->service) &&
		    (by_comm || criteria->comm_test(at, criteria->comm)) &&
		    (by_cgroup || is_in_cgroup(at, criteria->cgroup))) {
			g_hash_table_add(selection->identities, (void *)at);
			g_hash_table_add(selection->processes, (void *)at->process);
		}
	}
}

/* A process that renamed itself before the recording has its first name only in its command. */
static identity_test *choose_comm_test(const struct trace *trace, const char *comm)
{
	const GPtrArray *processes = trace_processes(trace);

	for (guint i = 0; comm && i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		for (const struct trace_identity *at = process->first; at; at = at->next)
			if (has_comm(at, comm))
				return has_comm;
	}
	return comm ? identity_was_started_as : has_comm;
}

/* Takes the PIDs that it finds out of the criteria. */
static void select_processes(struct selection *selection, struct criteria *criteria)
{
	const GPtrArray *processes = trace_processes(selection->trace);

	selection->identities = g_hash_table_new(NULL, NULL);
	selection->processes = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		if (criteria->pids && !g_hash_table_remove(criteria->pids, process->pid_text))
			continue;
		for (const struct trace_identity *at = process->first; at; at = next_program(at))
			select_program(selection, at, criteria);
	}
}

/* Names what the trace has, of the sort that the spec asked for. */
static char *list_choices(const struct trace *trace, const struct selection_spec *spec)
{
	const GPtrArray *processes = trace_processes(trace);
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) near = g_ptr_array_new();

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		if (spec->pids)
			g_ptr_array_add(all, g_strdup_printf("%s (%s)", process->pid_text,
							     process->latest->comm));
		for (const struct trace_identity *at = process->first; at && !spec->pids;
		     at = at->next) {
			char *name = spec->comm ? identity_name(at)
						: g_strdup(spec->service ? at->service->name
									 : at->cgroup);

			g_ptr_array_add(all, name);
			if (spec->comm && *name && names_are_near(name, spec->comm))
				g_ptr_array_add(near, name);
		}
	}
	if (near->len)
		return choices_text(near, "nearest names");
	return choices_text(all, spec->pids	 ? "processes"
				 : spec->comm	 ? "names"
				 : spec->service ? "services"
						 : "cgroups");
}

static bool check_found(const struct selection *selection, const struct selection_spec *spec,
			const struct criteria *criteria, GError **error)
{
	g_autoptr(GList) missing = criteria->pids ? g_hash_table_get_keys(criteria->pids) : NULL;
	g_autoptr(GString) wanted = g_string_new(NULL);
	g_autofree char *choices = NULL;

	if (!missing && g_hash_table_size(selection->processes))
		return true;
	if (spec->pids)
		g_string_append_printf(wanted, " %s", missing ? (char *)missing->data : spec->pids);
	if (spec->comm && !missing)
		g_string_append_printf(wanted, " named %s", spec->comm);
	if (spec->cgroup && !missing)
		g_string_append_printf(wanted, " in the cgroup %s", spec->cgroup);
	if (spec->service && !missing)
		g_string_append_printf(wanted, " of the service %s", spec->service);
	choices = list_choices(selection->trace, spec);
	return report_fail(error, "%s has no process%s. %s", trace_summary(selection->trace)->name,
			   wanted->str, choices);
}

struct selection *selection_create(const struct trace *trace, const struct selection_spec *spec,
				   GError **error)
{
	struct selection *selection = g_new0(struct selection, 1);
	g_autoptr(GHashTable) pids = NULL;
	g_autofree char *cgroup = NULL;
	struct criteria criteria;

	selection->trace = trace;
	if (!spec || !(spec->pids || spec->comm || spec->cgroup || spec->service))
		return selection;
	pids = spec->pids ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) : NULL;
	cgroup = spec->cgroup ? cgroup_path(spec->cgroup) : NULL;
	criteria = (struct criteria){pids, spec->comm, cgroup, spec->service,
				     choose_comm_test(trace, spec->comm)};
	if (!pids || parse_pids(pids, spec->pids, error)) {
		select_processes(selection, &criteria);
		if (check_found(selection, spec, &criteria, error))
			return selection;
	}
	selection_destroy(selection);
	return NULL;
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	g_clear_pointer(&selection->identities, g_hash_table_destroy);
	g_clear_pointer(&selection->processes, g_hash_table_destroy);
	g_free(selection);
}

bool selection_has(const struct selection *selection, const struct trace_identity *identity)
{
	return !selection->identities || g_hash_table_contains(selection->identities, identity);
}

bool selection_has_process(const struct selection *selection, const struct trace_process *process)
{
	return !selection->processes || g_hash_table_contains(selection->processes, process);
}

GPtrArray *selection_events(const struct selection *selection, enum change_type type)
{
	const GPtrArray *all = trace_events(selection->trace, type);
	GPtrArray *events = g_ptr_array_new();

	for (guint i = 0; i < all->len; i++) {
		struct trace_event *event = all->pdata[i];

		if (!event->identity || selection_has(selection, event->identity))
			g_ptr_array_add(events, event);
	}
	return events;
}

struct instant selection_exit(const struct selection *selection)
{
	const GPtrArray *processes = trace_processes(selection->trace);
	struct instant end = trace_summary(selection->trace)->start;

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		for (const struct trace_identity *at = process->first; at; at = at->next)
			if (at->last.position >= end.position && selection_has(selection, at))
				end = at->last;
	}
	return end;
}
