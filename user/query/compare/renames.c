/* A name that both traces have is itself. Only the others are paired, by ever looser likeness. */
#include "query/compare/renames.h"

#include <string.h>

#include "containers/interner.h"

#define DELETED " (deleted)"

struct name {
	const char *text;
	bool is_on[SIDE_COUNT];
	const struct name *partner;
};

struct name_set {
	struct interner *by_text;
	GHashTable *new_names; /* from the text of each old name that has a partner */
};

struct renames {
	struct name_set sets[NAME_CLASSES];
};

/* What two names must have in common; NULL for a name that this rule does not pair. Free it. */
typedef char *likeness(const char *name);

static struct name *note(struct name_set *set, enum side side, const char *text)
{
	uint32_t id = interner_add(set->by_text, text, NULL);
	struct name *name = interner_value(set->by_text, id);

	name->text = interner_key(set->by_text, id);
	name->is_on[side] = true;
	return name;
}

static bool is_single(const struct name *name)
{
	return name->is_on[SIDE_OLD] != name->is_on[SIDE_NEW] && !name->partner;
}

static void pair(struct name_set *set, struct name *old, struct name *new)
{
	if (!is_single(old) || !is_single(new))
		return;
	old->partner = new;
	new->partner = old;
	g_hash_table_insert(set->new_names, (void *)old->text, (void *)new->text);
}

/* Several that are alike are paired in their order, if each side has as many. */
static void pair_alike(struct name_set *set, likeness *like)
{
	g_autoptr(Interner) alike = interner_create(0, SIDE_COUNT * sizeof(GQueue));

	for (uint32_t id = 0; id < interner_count(set->by_text); id++) {
		struct name *name = interner_value(set->by_text, id);
		g_autofree char *key = is_single(name) ? like(name->text) : NULL;
		GQueue *sides = key ? interner_get(alike, key, NULL) : NULL;

		if (sides)
			g_queue_push_tail(&sides[name->is_on[SIDE_NEW]], name);
	}
	for (uint32_t id = 0; id < interner_count(alike); id++) {
		GQueue *sides = interner_value(alike, id);

		while (sides[SIDE_OLD].length && sides[SIDE_OLD].length == sides[SIDE_NEW].length)
			pair(set, g_queue_pop_head(&sides[SIDE_OLD]),
			     g_queue_pop_head(&sides[SIDE_NEW]));
		g_queue_clear(&sides[SIDE_OLD]);
		g_queue_clear(&sides[SIDE_NEW]);
	}
}

static char *file_name(const char *path)
{
	const char *name = base_name(path);

	return g_strndup(name,
			 strlen(name) - (g_str_has_suffix(name, DELETED) ? strlen(DELETED) : 0));
}

/* Versions, PIDs, keys and hashes. */
static char *without_numbers(const char *name)
{
	static GRegex *number;

	if (!number)
		number = g_regex_new("[[:xdigit:]]{8,}|\\d[\\d.]*", G_REGEX_RAW, 0, NULL);
	return g_regex_replace_literal(number, name, -1, 0, "0", 0, NULL);
}

static char *file_name_without_numbers(const char *path)
{
	g_autofree char *name = file_name(path);

	return without_numbers(name);
}

/* What mkstemp() and its kin keep of a name: the start, the length and the ending. */
static char *temporary_pattern(const char *path)
{
	static GRegex *random;
	g_autofree char *name = file_name(path);

	if (!random)
		random = g_regex_new("\\w{6}(?:\\w\\w)?(?=(\\.\\w{1,4})?$)", G_REGEX_RAW, 0, NULL);
	if (strstr(name, ".so") || !(g_str_has_suffix(path, DELETED) || strstr(path, "/tmp/") ||
				     g_str_has_prefix(path, "/dev/shm/")))
		return NULL;
	return g_regex_replace_literal(random, name, -1, 0, "XXXXXX", 0, NULL);
}

static char *anything(const char *name G_GNUC_UNUSED)
{
	return g_strdup("");
}

/* The selected identities, in the order of their start. The caller frees it. */
static GPtrArray *identities_of(const struct report *report)
{
	const GPtrArray *processes = trace_processes(report->trace);
	GPtrArray *identities = g_ptr_array_new();

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		for (const struct trace_identity *at = process->first; at; at = at->next)
			if (selection_has(report->selection, at))
				g_ptr_array_add(identities, (void *)at);
	}
	return identities;
}

/* A Rust program's functions start with its name. */
static void note_crates(struct name_set *crates, enum side side, const struct trace *trace)
{
	for (uint32_t id = 1; id < trace_location_limit(trace); id++) {
		struct trace_location location = trace_location(trace, id);

		for (size_t i = 0; i < location.line_count; i++) {
			const char *name = location.lines[i].function;
			size_t length = strcspn(name, ":");
			g_autofree char *crate = g_str_equal(name + length, "::main")
							 ? g_strndup(name, length)
							 : NULL;

			if (crate)
				note(crates, side, crate);
		}
	}
}

static void note_names(struct renames *renames, enum side side, const struct report *report,
		       const GPtrArray *identities)
{
	const struct trace *trace = report->trace;
	const GArray *rows = report->result->rows;

	for (guint i = 0; i < identities->len; i++) {
		const struct trace_identity *identity = identities->pdata[i];

		note(&renames->sets[NAME_PROGRAM], side, identity->comm);
		note(&renames->sets[NAME_SERVICE], side, identity->service->name);
		note(&renames->sets[NAME_PATH], side, identity->program);
	}
	note_crates(&renames->sets[NAME_CRATE], side, trace);
	for (uint32_t id = 1; *trace_module(trace, id).path; id++)
		note(&renames->sets[NAME_PATH], side, trace_module(trace, id).path);
	for (guint i = 0; i < rows->len; i++)
		if (g_array_index(rows, struct row, i).leaf)
			note(&renames->sets[NAME_PATH], side,
			     g_array_index(rows, struct row, i).leaf);
}

static void pair_first_processes(struct renames *renames, GPtrArray *const identities[SIDE_COUNT])
{
	struct name_set *programs = &renames->sets[NAME_PROGRAM];
	struct name *first[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct trace_identity *identity =
			identities[side]->len ? identities[side]->pdata[0] : NULL;

		if (!identity)
			return;
		first[side] = note(programs, side, identity->process->latest->comm);
	}
	pair(programs, first[SIDE_OLD], first[SIDE_NEW]);
}

static void pair_executables(struct renames *renames, GPtrArray *const identities[SIDE_COUNT])
{
	g_autoptr(GHashTable) by_comm = g_hash_table_new(g_str_hash, g_str_equal);
	struct name_set *paths = &renames->sets[NAME_PATH];

	for (guint i = 0; i < identities[SIDE_NEW]->len; i++) {
		const struct trace_identity *new = identities[SIDE_NEW]->pdata[i];

		if (*new->program)
			g_hash_table_insert(by_comm, (void *)new->comm, (void *)new->program);
	}
	for (guint i = 0; i < identities[SIDE_OLD]->len; i++) {
		const struct trace_identity *old = identities[SIDE_OLD]->pdata[i];
		const char *program = g_hash_table_lookup(
			by_comm, renamed(renames, NAME_PROGRAM, SIDE_OLD, old->comm));

		if (program && *old->program)
			pair(paths, note(paths, SIDE_OLD, old->program),
			     note(paths, SIDE_NEW, program));
	}
}

struct renames *renames_find(const struct report *const sides[SIDE_COUNT])
{
	struct renames *renames = g_new(struct renames, 1);
	GPtrArray *identities[SIDE_COUNT];
	bool has_strangers = false;

	for (enum name_class class = 0; class < NAME_CLASSES; class ++)
		renames->sets[class] = (struct name_set){interner_create(0, sizeof(struct name)),
							 g_hash_table_new(g_str_hash, g_str_equal)};
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		identities[side] = identities_of(sides[side]);
		note_names(renames, side, sides[side], identities[side]);
		has_strangers |= trace_summary(sides[side]->trace)->header.target == TARGET_ALL;
	}
	for (enum name_class class = NAME_PROGRAM; class < NAME_PATH; class ++) {
		pair_alike(&renames->sets[class], without_numbers);
		/* On a whole machine, one job that ended and one that began have nothing in common.
		 */
		if (!has_strangers)
			pair_alike(&renames->sets[class], anything);
	}
	if (!has_strangers)
		pair_first_processes(renames, identities);
	pair_executables(renames, identities);
	pair_alike(&renames->sets[NAME_PATH], file_name);
	pair_alike(&renames->sets[NAME_PATH], file_name_without_numbers);
	pair_alike(&renames->sets[NAME_PATH], temporary_pattern);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		g_ptr_array_unref(identities[side]);
	return renames;
}

void renames_destroy(struct renames *renames)
{
	if (!renames)
		return;
	for (enum name_class class = 0; class < NAME_CLASSES; class ++) {
		interner_destroy(renames->sets[class].by_text);
		g_hash_table_unref(renames->sets[class].new_names);
	}
	g_free(renames);
}

const char *renamed(const struct renames *renames, enum name_class class, enum side side,
		    const char *name)
{
	const char *new =
		side == SIDE_OLD ? g_hash_table_lookup(renames->sets[class].new_names, name) : NULL;

	return new ? new : name;
}

GArray *renamed_programs(const struct renames *renames)
{
	const struct interner *names = renames->sets[NAME_PROGRAM].by_text;
	GArray *pairs = g_array_new(FALSE, FALSE, sizeof(struct rename));

	for (uint32_t id = 0; id < interner_count(names); id++) {
		const struct name *name = interner_value(names, id);

		if (name->partner && name->is_on[SIDE_OLD])
			g_array_append_vals(pairs,
					    &(struct rename){{name->text, name->partner->text}}, 1);
	}
	return pairs;
}
