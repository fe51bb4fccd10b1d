#include "report/query/tally.h"

#include <string.h>

#include "report/stacks/frames.h"
#include "trace/costs.h"
#include "trace/id_table.h"

/* Rough costs, in the steps of trace_limits. */
#define ADD_STEPS 1
#define SEARCH_STEPS 4
#define ENTRY_STEPS 32

struct entry {
	const struct trace_process *process;
	const char *comm;
	struct blame blame; /* all of it but `bytes` is part of the key */
	int64_t before;
};

struct tally {
	struct trace *trace;
	struct replay *replay;
	const struct query *query;
	struct result *result;
	GHashTable *entries;
	struct entry *recent;
	GHashTable *last_names; /* from a process to an identity: see comm_of() */
};

static guint hash_entry(const void *key)
{
	const struct entry *entry = key;
	uint64_t pointers = (uintptr_t)entry->process * 31 + (uintptr_t)entry->comm * 7 +
			    (uintptr_t)entry->blame.region + entry->blame.kind;

	return id_hash((uint64_t)entry->blame.tid << 32 | entry->blame.stack) ^ id_hash(pointers);
}

static gboolean same_entry(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->blame.stack == b->blame.stack && a->blame.kind == b->blame.kind &&
	       a->blame.tid == b->blame.tid && a->blame.region == b->blame.region &&
	       a->comm == b->comm && a->process == b->process;
}

struct tally *tally_create(struct trace *trace, struct replay *replay, const struct query *query,
			   struct result *result)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->trace = trace;
	tally->replay = replay;
	tally->query = query;
	tally->result = result;
	tally->entries = g_hash_table_new_full(hash_entry, same_entry, g_free, NULL);
	tally->last_names = g_hash_table_new(NULL, NULL);
	return tally;
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	g_hash_table_destroy(tally->entries);
	g_hash_table_destroy(tally->last_names);
	g_free(tally);
}

/* A program's name at the window's end, so that a new name does not pass for growth. */
static const char *comm_of(struct tally *tally, const struct trace_identity *identity)
{
	const struct trace_identity *last;

	if (!identity->next)
		return identity->comm;
	last = g_hash_table_lookup(tally->last_names, identity->process);
	if (last && last->index >= identity->index)
		return last->comm;
	for (last = identity; last->next && last->next->cause == CHANGE_PROCESS_RENAME &&
			      last->next->first.position <= tally->result->to.position;)
		last = last->next;
	g_hash_table_insert(tally->last_names, (void *)identity->process, (void *)last);
	return last->comm;
}

/* NULL for a kind that the query leaves out. */
static struct entry *entry_of(struct tally *tally, const struct space *space,
			      const struct blame *blame)
{
	const struct query *query = tally->query;
	struct entry key = {.comm = comm_of(tally, space->identity), .blame = *blame};

	/* The blamer searched the regions for these. */
	replay_charge(tally->replay,
		      blame->region || query->by == BY_MAP ? SEARCH_STEPS : ADD_STEPS);
	if (query->kinds && !(query->kinds & 1U << blame->kind))
		return NULL;
	if (query->per_process || query->by == BY_PROCESS || query->by == BY_THREAD)
		key.process = space->identity->process;
	/* Where nothing needs the stack, one entry does for all. Growth does, for its gains. */
	if (!query->filter && !grouping_shows_stacks(query->by) &&
	    tally->result->metric != METRIC_GROWTH && blame->stack >= STACK_FIRST_FREE)
		key.blame.stack = STACK_NONE;
	key.blame.bytes = 0;
	if (!tally->recent || !same_entry(tally->recent, &key))
		tally->recent = g_hash_table_lookup(tally->entries, &key);
	if (!tally->recent) {
		tally->recent = g_memdup2(&key, sizeof(key));
		g_hash_table_add(tally->entries, tally->recent);
		replay_charge(tally->replay, ENTRY_STEPS);
	}
	return tally->recent;
}

void tally_add(void *tally, const struct space *space, const struct blame *blame)
{
	struct entry *entry = entry_of(tally, space, blame);

	if (entry)
		entry->blame.bytes += blame->bytes;
}

void tally_add_before(void *tally, const struct space *space, const struct blame *blame)
{
	struct entry *entry = entry_of(tally, space, blame);

	if (!entry)
		return;
	entry->blame.bytes -= blame->bytes;
	entry->before += blame->bytes;
}

/* What listing a stack's frames costs. `known` remembers it for each stack. */
static uint64_t stack_steps(const struct trace *trace, uint32_t stack, uint64_t *known,
			    uint64_t *allowance)
{
	struct trace_stack node = trace_stack(trace, stack);
	struct trace_location location;
	uint64_t steps, module_steps;

	if (!stack || known[stack] || !*allowance)
		return known[stack];
	location = trace_location(trace, node.location);
	module_steps = text_steps(trace_module(trace, location.module).path);
	steps = text_steps(trace_string(trace, node.label));
	for (size_t i = 0; i < location.line_count; i++)
		steps += 1 + text_steps(location.lines[i].function) +
			 (text_steps(location.lines[i].file) + module_steps) / 2;
	*allowance -= MIN(*allowance, steps);
	known[stack] = steps + stack_steps(trace, node.parent, known, allowance);
	return known[stack];
}

/* Deep stacks and long names let a small trace describe an output of any size. */
static bool check_frame_steps(struct tally *tally, GError **error)
{
	uint64_t *known = g_new0(uint64_t, trace_stack_limit(tally->trace));
	uint64_t limit = trace_limits(tally->trace).steps, allowance = limit, steps = 0;
	GHashTableIter entries;
	void *key;

	g_hash_table_iter_init(&entries, tally->entries);
	while (steps < limit && g_hash_table_iter_next(&entries, &key, NULL)) {
		const struct entry *entry = key;

		steps += stack_steps(tally->trace, entry->blame.stack, known, &allowance) +
			 text_steps(entry->comm) + text_steps(entry->blame.region);
	}
	g_free(known);
	tally->result->frame_steps = steps;
	return steps < limit || trace_refuse_as_too_costly(tally->trace, error);
}

static void add_row(struct tally *tally, const struct entry *entry)
{
	const struct query *query = tally->query;
	struct result *result = tally->result;
	g_autofree char *leaf = blame_leaf(tally->trace, query->by, entry->process, &entry->blame);
	struct row row = {
		.process = entry->process,
		.comm = entry->comm,
		.stack = grouping_shows_stacks(query->by) ? entry->blame.stack : STACK_NONE,
		.leaf = leaf ? g_string_chunk_insert_const(result->labels, leaf) : NULL,
		.kind = entry->blame.kind,
		.bytes = entry->blame.bytes,
		.before = entry->before,
	};

	trace_spend(tally->trace, WRITING_WEIGHT * text_steps(leaf));
	switch (stack_filter_judge(query->filter, tally->trace, entry->blame.stack, row.leaf)) {
	case VERDICT_UNJUDGED:
		result->unjudged_bytes += MAX(row.bytes, 0);
		G_GNUC_FALLTHROUGH;
	case VERDICT_FILTERED:
		result->filtered_bytes += row.bytes;
		break;
	case VERDICT_SUPPRESSED:
		result->suppressed_bytes += row.bytes;
		break;
	case VERDICT_KEPT:
		result->total += row.bytes;
		result->gained_bytes += MAX(row.bytes, 0);
		result->total_by_kind[row.kind] += row.bytes;
		g_array_append_val(result->rows, row);
	}
}

static int compare_keys(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	uint32_t a_process = a->process ? a->process->id : 0;
	uint32_t b_process = b->process ? b->process->id : 0;

	if (a->stack != b->stack)
		return (int)a->stack - (int)b->stack;
	if (a_process != b_process)
		return a_process < b_process ? -1 : 1;
	if (a->leaf != b->leaf)
		return g_strcmp0(a->leaf, b->leaf);
	return a->comm != b->comm ? strcmp(a->comm, b->comm) : (int)a->kind - (int)b->kind;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Entries differ in stacks that the grouping does not show. */
static void merge_rows(GArray *rows)
{
	struct row *all = (struct row *)rows->data;
	guint count = 0;

	g_array_sort(rows, compare_keys);
	for (guint i = 0; i < rows->len; i++) {
		if (count && !compare_keys(&all[count - 1], &all[i])) {
			all[count - 1].bytes += all[i].bytes;
			all[count - 1].before += all[i].before;
		} else {
			all[count++] = all[i];
		}
	}
	g_array_set_size(rows, count);
}

bool tally_finish(struct tally *tally, GError **error)
{
	GHashTableIter entries;
	void *entry;

	if (!check_frame_steps(tally, error))
		return false;
	g_hash_table_iter_init(&entries, tally->entries);
	while (g_hash_table_iter_next(&entries, &entry, NULL)) {
		add_row(tally, entry);
		if (!trace_check_spending(tally->trace, error))
			return false;
	}
	tally->result->blocks = stack_filter_count_blocks(tally->query->filter);
	merge_rows(tally->result->rows);
	g_array_sort(tally->result->rows, compare_sizes); /* stable, so ties keep their order */
	return true;
}
