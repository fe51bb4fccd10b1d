#include "report/html/stack_tables.h"

#include "containers/interner.h"
#include "report/html/packed_table.h"
#include "text/escape.h"

#define LONGEST_NAME 1000

/* As in assets/report.js. */
enum { IS_LABEL = 1, IS_OWN = 2, IS_INLINED = 4, IS_BLAMELESS = 8, IS_SCRIPT = 16 };

/* The numbers of a node's row and of the one for its small stacks, plus 1; 0 for none. */
struct node_rows {
	uint32_t own, small;
};

struct stack_tables {
	struct stack_set *set;
	struct packed_table frames, sites, nodes;
	struct interner *names, *frame_ids, *site_ids; /* which number the rows */
	uint32_t node_count;
	struct node_rows of_node[];
};

bool frame_is_blameless(const struct frame *frame)
{
	return frame->kind == FRAME_LABEL && !g_str_equal(frame->name, parts[PART_COPIES].label) &&
	       (is_first_touch_label(frame->name) || g_str_equal(frame->name, SAMPLER_LABEL) ||
		g_str_equal(frame->name, parts[PART_FREE].label));
}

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

	g_ptr_array_set_size(set->site_of_node, (int)call_tree_size(set->tree));
	set->site_of_node->pdata[node->id] = (void *)call_sites_find(
		set->sites, groupings[by].shows_comm ? comm : NULL, stack, kept);
	return node;
}

static int heavier_first(const void *one, const void *other, void *weights)
{
	int64_t a = ((int64_t *)weights)[*(const uint32_t *)one];
	int64_t b = ((int64_t *)weights)[*(const uint32_t *)other];

	return (a < b) - (a > b);
}

static void rank_nodes(struct stack_set *set)
{
	uint32_t count = call_tree_size(set->tree);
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

uint32_t stack_tables_name(struct stack_tables *tables, const char *text)
{
	return interner_add(tables->names, text, NULL);
}

static uint32_t take_name(struct stack_tables *tables, char *text)
{
	g_autofree char *taken = text;

	return stack_tables_name(tables, taken);
}

static uint32_t frame_number(struct stack_tables *tables, uint32_t id, const struct frame *frame)
{
	bool is_new;
	uint32_t number = interner_add(tables->frame_ids, &id, &is_new);

	if (is_new)
		TABLE_ADD(&tables->frames, take_name(tables, frame_title(frame, frame->file)),
			  take_name(tables, frame_label(frame)),
			  stack_tables_name(tables, frame->file), frame->line,
			  stack_tables_name(tables, frame->module),
			  (frame->kind == FRAME_LABEL ? IS_LABEL : 0) |
				  (frame_is_own(frame) ? IS_OWN : 0) |
				  (frame->inlined ? IS_INLINED : 0) |
				  (frame->kind == FRAME_INTERPRETED ? IS_SCRIPT : 0) |
				  (frame_is_blameless(frame) ? IS_BLAMELESS : 0));
	return number;
}

static uint32_t site_frame_number(struct stack_tables *tables, const struct call_site *site)
{
	return frame_number(tables, call_tree_frame_id(tables->set->tree, &site->frame),
			    &site->frame);
}

static uint32_t site_number(struct stack_tables *tables, const struct call_site *site)
{
	bool is_new = false;
	uint32_t number = site ? interner_add(tables->site_ids, &site->id, &is_new) : 0;

	if (is_new)
		TABLE_ADD(&tables->sites, stack_tables_name(tables, site->name),
			  stack_tables_name(tables, site->short_name),
			  site_frame_number(tables, site));
	return number;
}

uint32_t stack_tables_node(struct stack_tables *tables, uint32_t node_id)
{
	struct node_rows *rows = &tables->of_node[node_id];

	if (rows->own)
		return rows->own - 1;
	for (const struct call_node *at = call_tree_node(tables->set->tree, node_id); !rows->own;
	     at = at->parent)
		rows = &tables->of_node[at->parent->id];
	if (!rows->small) {
		const struct call_site *site =
			call_sites_find(tables->set->sites, NULL, STACK_NONE, "[small stacks]");

		TABLE_ADD(&tables->nodes, rows->own - 1, site_frame_number(tables, site),
			  site_number(tables, site));
		rows->small = ++tables->node_count;
	}
	return rows->small - 1;
}

/* Its parent must have its row. */
static void keep_node(struct stack_tables *tables, const struct call_node *node)
{
	TABLE_ADD(&tables->nodes, node->id ? stack_tables_node(tables, node->parent->id) : 0,
		  frame_number(tables, node->frame_id, node->frame),
		  node->id ? site_number(tables, tables->set->site_of_node->pdata[node->id]) : 0);
	tables->of_node[node->id].own = ++tables->node_count;
}

struct stack_tables *stack_tables_create(struct stack_set *set, uint32_t count)
{
	uint32_t size = call_tree_size(set->tree);
	struct stack_tables *tables = g_malloc0(sizeof(*tables) + size * sizeof(struct node_rows));

	tables->set = set;
	tables->names = interner_create(0, 0);
	tables->frame_ids = interner_create(sizeof(uint32_t), 0);
	tables->site_ids = interner_create(sizeof(uint32_t), 0);
	if (count < size && !set->ranks)
		rank_nodes(set);
	for (uint32_t id = 0; id < size; id++)
		if (!set->ranks || set->ranks[id] < count)
			keep_node(tables, call_tree_node(set->tree, id));
	return tables;
}

void stack_tables_finish(struct stack_tables *tables, struct json *json)
{
	table_finish(&tables->frames, json, "frames");
	table_finish(&tables->nodes, json, "nodes");
	table_finish(&tables->sites, json, "sites");
	json_end_object(json);
	json_begin_array(json, "names");
	for (uint32_t i = 0; i < interner_count(tables->names); i++) {
		g_autoptr(GString) name = g_string_new(NULL);

		append_fitted(name, interner_key(tables->names, i), LONGEST_NAME, FALSE);
		json_string(json, NULL, name->str);
	}
	json_end_array(json);
	interner_destroy(tables->names);
	interner_destroy(tables->frame_ids);
	interner_destroy(tables->site_ids);
	g_free(tables);
}
