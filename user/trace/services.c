/* Sorts processes into services: one program, or one interpreter's script, in one cgroup. */
#include <string.h>

#include "trace/service_names.h"
#include "trace/state.h"

#define OUR_PROGRAM "rssblame"
#define OUR_NAME "[rssblame itself]"

struct service_entry {
	struct trace_service service;
	struct program_name program; /* the strings are the trace's */
};

static char *keep(struct trace *trace, const char *text)
{
	return g_string_chunk_insert_const(trace->text, text);
}

static unsigned *uses_of(struct trace *trace, const char *name)
{
	return interner_get(trace->service_names, name, NULL);
}

/* The first to come gets the short name. Later ones get what tells them apart. */
static const char *unique_name(struct trace *trace, const struct program_name *program,
			       const char *cgroup)
{
	g_autofree char *unit = cgroup_unit(cgroup);
	g_autofree char *suffix = unit ? g_strdup_printf(" (%s)", unit) : g_strdup("");
	g_autoptr(GString) name = g_string_new(NULL);
	g_autofree char *own = g_strconcat(program->name, "\n", program->key, NULL);
	bool is_in_other_cgroup = (*uses_of(trace, own))++;

	g_string_printf(name, "%s%s", program->name, suffix);
	if (*uses_of(trace, name->str) && is_in_other_cgroup)
		g_string_printf(name, "%s (%s)", program->name, cgroup);
	else if (*uses_of(trace, name->str) && program->is_key_readable)
		g_string_printf(name, "%s%s", program->key, suffix);
	for (unsigned uses; (uses = (*uses_of(trace, name->str))++);)
		g_string_append_printf(name, " #%u", uses + 1);
	return keep(trace, name->str);
}

static const struct trace_service *find_service(struct trace *trace,
						const struct program_name *program,
						const char *comm, const char *cgroup)
{
	bool is_ours = g_str_equal(program->name, OUR_PROGRAM), is_new;
	g_autofree char *name = g_strjoin("\n", program->name, is_ours ? NULL : cgroup, NULL);
	g_autofree char *whole = g_strjoin("\n", name, program->key, NULL);
	uint32_t id = interner_add(trace->services, name, &is_new);
	struct service_entry *entry = interner_value(trace->services, id);

	/* One that has lost its key goes with the first of its name. */
	if (!is_new && !is_ours && *program->key && *entry->program.key &&
	    !g_str_equal(program->key, entry->program.key)) {
		id = interner_add(trace->services, whole, &is_new);
		entry = interner_value(trace->services, id);
	}
	if (is_new)
		*entry = (struct service_entry){
			{id, is_ours ? OUR_NAME : unique_name(trace, program, cgroup), comm,
			 is_ours},
			{keep(trace, program->name), keep(trace, program->key),
			 .is_key_readable = program->is_key_readable}};
	return &entry->service;
}

/* A process that was running already may have been forked, if it runs its parent's program. */
static const struct trace_service *inherited_service(const struct program_entry *entry,
						     const struct program_name *own)
{
	const struct trace_identity *parent = entry->parent;

	if (parent && (entry->is_forked || (own->is_uncertain && *parent->program &&
					    g_str_equal(parent->program, entry->first->program))))
		return parent->service;
	return NULL;
}

void services_init(struct trace *trace)
{
	trace->services = interner_create(0, sizeof(struct service_entry));
	trace->service_names = interner_create(0, sizeof(unsigned));
}

void services_assign(struct trace *trace, const struct program_entry *entry)
{
	g_auto(ProgramName) own = program_name_of(entry->first);
	const struct service_entry *parent =
		(const struct service_entry *)inherited_service(entry, &own);
	const struct trace_identity *last = entry->first;
	const struct trace_service *service;

	while (last->next && last->next->cause == CHANGE_PROCESS_RENAME)
		last = last->next;
	service = find_service(trace, parent ? &parent->program : &own,
			       parent ? parent->service.comm : entry->first->comm, last->cgroup);
	for (struct trace_identity *at = entry->first; at != last->next;
	     at = (struct trace_identity *)at->next) {
		at->program = entry->first->program;
		at->service = service;
	}
}
