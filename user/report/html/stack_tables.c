#include "report/html/stack_tables.h"

#include "containers/interner.h"
#include "report/html/packed_table.h"
#include "text/escape.h"

#define LONGEST_NAME 1000

/* As in assets/report.js. */
enum { IS_LABEL = 1, IS_OWN = 2, IS_INLINED = 4 };

struct stack_set {
	struct call_tree *tree;
	struct call_sites *sites;
	GStringChunk *leaves;
	GPtrArray *site_of_node; /* NULL where no stack ends */
	uint32_t *ranks;	 /* by node, once needed: from 0 for the heaviest */
};

/* Rows that are numbered as they are asked for. */
struct numbered_table {
	struct packed_table table;
	GArray *numbers; /* by id: the row's number plus 1, or 0 */
	uint32_t rows;
};

struct stack_tables {
	struct stack_set *set;
	uint32_t count;
	struct interner *names;
	struct numbered_table frames, sites, nodes;
};

struct stack_set *stack_set_create(const struct trace *trace)
{
	struct stack_set set = {call_tree_create(trace, MERGE_LINES), call_sites_create(trace),
				g_string_chunk_new(4096), g_ptr_array_new(), NULL};

	return g_memdup2(&set, sizeof(set));
}

void stack_set_destroy(struct stack_set *set)
{
	if (!set)
		return;
	call_tree_destroy(set->tree);
	call_sites_destroy(set->sites);
	g_string_chunk_free(set->leaves);
	g_ptr_array_unref(set->site_of_node);
	g_free(set->ranks);
	g_free(set);
}

struct call_node *stack_set_add(struct stack_set *set, enum grouping by, const char *comm,
				uint32_t stack, const char *leaf)
{
	const char *kept = leaf ? g_string_chunk_insert_const(set->leaves, leaf) : NULL;
	struct call_node *node = call_tree_add(set->tree, comm, stack, kept);

	g_ptr_array_set_size(set->site_of_node, (int)stack_set_size(set));
	set->site_of_node->pdata[node->id] = (void *)call_sites_find(
		set->sites, groupings[by].shows_comm ? comm : NULL, stack, kept);
	return node;
}

struct call_sites *stack_set_sites(const struct stack_set *set)
{
	return set->sites;
}

uint32_t stack_set_size(const struct stack_set *set)
{
	return call_tree_size(set->tree);
}

static int heavier_first(const void *one, const void *other, void *weights)
{
	int64_t a = ((int64_t *)weights)[*(const uint32_t *)one];
	int64_t b = ((int64_t *)weights)[*(const uint32_t *)other];

	return (a < b) - (a > b);
}

static void rank_nodes(struct stack_set *set)
{
	uint32_t count = stack_set_size(set);
	g_autofree int64_t *weights = g_new0(int64_t, count);
	g_autoptr(GArray) order = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);

	for (uint32_t id = count - 1; id; id--) {
		const struct call_node *node = call_tree_node(set->tree, id);

		weights[id] += node->self;
		weights[node->parent->id] += weights[id];
	}
	for (uint32_t id = 0; id < count; id++)
		g_array_append_val(order, id);
	/* The sort is stable, so a parent stays ahead of a child of equal weight. */
	g_array_sort_with_data(order, heavier_first, weights);
	set->ranks = g_new(uint32_t, count);
	for (uint32_t rank = 0; rank < count; rank++)
		set->ranks[g_array_index(order, uint32_t, rank)] = rank;
}

/* Whether the caller has to add the row now. */
static bool take_number(struct numbered_table *table, uint32_t id, uint32_t *number)
{
	uint32_t *slot;
	bool is_new;

	if (!table->numbers)
		table->numbers = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	if (id >= table->numbers->len)
		g_array_set_size(table->numbers, id + 1);
	slot = &g_array_index(table->numbers, uint32_t, id);
	is_new = !*slot;
	if (is_new)
		*slot = ++table->rows;
	*number = *slot - 1;
	return is_new;
}

uint32_t stack_tables_name(struct stack_tables *tables, const char *text)
{
	g_autoptr(GString) name = g_string_new(NULL);

	append_fitted(name, text, LONGEST_NAME, FALSE);
	return interner_add(tables->names, name->str, NULL);
}

static uint32_t frame_number(struct stack_tables *tables, uint32_t id, const struct frame *frame)
{
	uint32_t number;

	if (take_number(&tables->frames, id, &number))
		TABLE_ADD(&tables->frames.table, stack_tables_name(tables, frame->name),
			  stack_tables_name(tables, frame->file), frame->line,
			  stack_tables_name(tables, frame->module),
			  (frame->kind == FRAME_LABEL ? IS_LABEL : 0) |
				  (frame_is_own(frame) ? IS_OWN : 0) |
				  (frame->inlined ? IS_INLINED : 0));
	return number;
}

static uint32_t site_frame_number(struct stack_tables *tables, const struct call_site *site)
{
	return frame_number(tables, call_tree_frame_id(tables->set->tree, &site->frame),
			    &site->frame);
}

static uint32_t site_number(struct stack_tables *tables, const struct call_site *site)
{
	uint32_t number = 0;

	if (site && take_number(&tables->sites, site->id, &number))
		TABLE_ADD(&tables->sites.table, stack_tables_name(tables, site->name),
			  site_frame_number(tables, site));
	return number;
}

static bool is_kept(const struct stack_tables *tables, const struct call_node *node)
{
	return !tables->set->ranks || tables->set->ranks[node->id] < tables->count;
}

/* The ids of a kept node and of the one for its small stacks are 2N and 2N + 1. */
static uint32_t kept_number(struct stack_tables *tables, const struct call_node *node)
{
	uint32_t number;

	if (take_number(&tables->nodes, 2 * node->id, &number))
		TABLE_ADD(&tables->nodes.table,
			  node->parent ? kept_number(tables, node->parent) : 0,
			  frame_number(tables, node->frame_id, node->frame),
			  node->id ? site_number(tables, tables->set->site_of_node->pdata[node->id])
				   : 0);
	return number;
}

uint32_t stack_tables_node(struct stack_tables *tables, uint32_t node_id)
{
	const struct call_node *node = call_tree_node(tables->set->tree, node_id);
	const struct call_site *small;
	uint32_t number;

	if (is_kept(tables, node))
		return kept_number(tables, node);
	while (!is_kept(tables, node))
		node = node->parent;
	if (!take_number(&tables->nodes, 2 * node->id + 1, &number))
		return number;
	small = call_sites_find(tables->set->sites, NULL, STACK_NONE, "[small stacks]");
	TABLE_ADD(&tables->nodes.table, kept_number(tables, node), site_frame_number(tables, small),
		  site_number(tables, small));
	return number;
}

struct stack_tables *stack_tables_create(struct stack_set *set, uint32_t count)
{
	struct stack_tables *tables = g_new(struct stack_tables, 1);

	*tables = (struct stack_tables){set, count, .names = interner_create(0, 0)};
	if (count < stack_set_size(set) && !set->ranks)
		rank_nodes(set);
	/* In order, so that a parent has its row before its children. */
	for (uint32_t id = 0; id < stack_set_size(set); id++)
		if (is_kept(tables, call_tree_node(set->tree, id)))
			stack_tables_node(tables, id);
	return tables;
}

void stack_tables_destroy(struct stack_tables *tables)
{
	if (!tables)
		return;
	interner_destroy(tables->names);
	g_clear_pointer(&tables->frames.numbers, g_array_unref);
	g_clear_pointer(&tables->sites.numbers, g_array_unref);
	g_clear_pointer(&tables->nodes.numbers, g_array_unref);
	g_free(tables);
}

void stack_tables_write(struct stack_tables *tables, struct json *json)
{
	table_finish(&tables->frames.table, json, "frames");
	table_finish(&tables->nodes.table, json, "nodes");
	table_finish(&tables->sites.table, json, "sites");
}

void stack_tables_write_names(const struct stack_tables *tables, struct json *json)
{
	json_begin_array(json, "names");
	for (uint32_t i = 0; i < interner_count(tables->names); i++)
		json_string(json, NULL, interner_key(tables->names, i));
	json_end_array(json);
}
