#include "query/result.h"

#include <string.h>

#include "containers/interner.h"
#include "query/replay/process_names.h"

struct entry_key {
	struct group group;
	const char *comm;
	uint64_t kind;
};

struct entry {
	int64_t bytes, before;
};

struct result_state {
	struct trace *trace;
	struct query query;
	struct interner *entries;
	GStringChunk *leaves;
	const struct trace_identity *identity; /* the latest that was named */
	const char *comm;
};

struct result *result_create(struct trace *trace, const struct query *query, enum metric metric)
{
	struct result_state state = {
		.trace = trace,
		.query = *query,
		.entries = interner_create(sizeof(struct entry_key), sizeof(struct entry)),
		.leaves = g_string_chunk_new(4096),
	};
	struct result result = {
		.metric = metric,
		.is_window = metrics[metric].is_window,
		.rows = g_array_new(FALSE, FALSE, sizeof(struct row)),
		.state = g_memdup2(&state, sizeof(state)),
	};

	return g_memdup2(&result, sizeof(result));
}

void result_destroy(struct result *result)
{
	if (!result)
		return;
	interner_destroy(result->state->entries);
	g_string_chunk_free(result->state->leaves);
	g_free(result->state);
	g_array_unref(result->rows);
	g_free(result);
}

unsigned result_fields(const struct result *result)
{
	return groupings[result->state->query.by].fields |
	       (metrics[result->metric].is_only_new ? BLAME_EPOCH : 0);
}

static void add(struct result *result, const struct trace_identity *identity,
		const struct blame *blame, struct entry amounts)
{
	struct result_state *state = result->state;
	const struct query *query = &state->query;
	const struct metric_definition *metric = &metrics[result->metric];
	struct entry_key key = {.kind = blame->kind};
	struct entry *entry;

	if (!query_has_kind(query, blame->kind) ||
	    (metric->is_only_new && blame->epoch < result->first_epoch))
		return;
	if (identity != state->identity)
		state->comm = identity_at(identity, result->to)->comm;
	state->identity = identity;
	key.comm = state->comm;
	/* A growth needs each stack by itself, for its gains. */
	key.group = group_of(query->by, identity->process, blame,
			     query->filter || metric->subtracts_start);
	if (query->per_process)
		key.group.process = identity->process;
	entry = interner_get(state->entries, &key, NULL);
	entry->bytes += amounts.bytes;
	entry->before += amounts.before;
}

void result_add(void *result, const struct space *space, const struct blame *blame, int64_t bytes)
{
	add(result, space->identity, blame, (struct entry){.bytes = bytes});
}

void result_add_before(void *result, const struct space *space, const struct blame *blame,
		       int64_t bytes)
{
	add(result, space->identity, blame, (struct entry){-bytes, bytes});
}

static void add_row(struct result *result, const struct entry_key *key, const struct entry *entry)
{
	struct result_state *state = result->state;
	const struct query *query = &state->query;
	g_autofree char *leaf = group_leaf(state->trace, query->by, &key->group);
	struct row row = {
		.process = key->group.process,
		.comm = key->comm,
		.stack = grouping_shows_stacks(query->by) ? key->group.stack : STACK_NONE,
		.leaf = leaf ? g_string_chunk_insert_const(state->leaves, leaf) : NULL,
		.kind = key->kind,
		.bytes = entry->bytes,
		.before = entry->before,
	};

	switch (stack_filter_judge(query->filter, state->trace, key->group.stack, row.leaf)) {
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

void result_finish(struct result *result)
{
	const struct interner *entries = result->state->entries;

	for (uint32_t id = 0; id < interner_count(entries); id++)
		add_row(result, interner_key(entries, id), interner_value(entries, id));
	result->blocks = stack_filter_count_blocks(result->state->query.filter);
	merge_rows(result->rows);
	g_array_sort(result->rows, compare_sizes); /* stable, so ties keep their order */
}
