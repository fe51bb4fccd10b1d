#include "report/query/call_tree.h"

#include <string.h>

#include "trace/id_table.h"

struct call_tree {
	struct call_node root;
	GPtrArray *nodes; /* all but the root */
};

static guint hash_node(const void *key)
{
	const struct call_node *node = key;

	return id_hash((uintptr_t)node->parent) ^ g_str_hash(node->frame.name);
}

static gboolean same_node(const void *left, const void *right)
{
	const struct call_node *a = left, *b = right;

	return a->parent == b->parent && !strcmp(a->frame.name, b->frame.name);
}

static struct call_node *child_of(struct call_tree *tree, GHashTable *index,
				  struct call_node *parent, const struct frame *frame)
{
	struct call_node key = {.frame = *frame, .parent = parent};
	struct call_node *node = g_hash_table_lookup(index, &key);

	if (!node) {
		node = g_memdup2(&key, sizeof(key));
		g_hash_table_add(index, node);
		g_ptr_array_add(tree->nodes, node);
	}
	return node;
}

static void add_row(struct call_tree *tree, GHashTable *index, const struct trace *trace,
		    const struct row *row)
{
	g_autoptr(GArray) frames = frames_of(trace, row->stack, row->leaf);
	struct frame comm = {
		.name = *row->comm ? row->comm : "[unnamed]", .file = "", .module = ""};
	struct call_node *node = child_of(tree, index, &tree->root, &comm);

	tree->root.total += row->bytes;
	node->total += row->bytes;
	for (guint i = 0; i < frames->len; i++) {
		node = child_of(tree, index, node, &g_array_index(frames, struct frame, i));
		node->total += row->bytes;
	}
	node->self += row->bytes;
	node->self_before += row->before;
}

static int compare_names(const void *left, const void *right)
{
	const struct call_node *a = *(struct call_node *const *)left;
	const struct call_node *b = *(struct call_node *const *)right;

	if (a->parent != b->parent)
		return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
	return strcmp(a->frame.name, b->frame.name);
}

struct call_tree *call_tree_create(const struct trace *trace, const struct result *result)
{
	g_autoptr(GHashTable) index = g_hash_table_new(hash_node, same_node);
	struct call_tree *tree = g_new0(struct call_tree, 1);

	tree->root.frame = (struct frame){.name = "", .file = "", .module = ""};
	tree->nodes = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < result->rows->len; i++)
		add_row(tree, index, trace, &g_array_index(result->rows, struct row, i));
	g_ptr_array_sort(tree->nodes, compare_names);
	for (guint i = tree->nodes->len; i--;) {
		struct call_node *node = tree->nodes->pdata[i];

		node->next_sibling = node->parent->first_child;
		node->parent->first_child = node;
	}
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	if (!tree)
		return;
	g_ptr_array_unref(tree->nodes);
	g_free(tree);
}

const struct call_node *call_tree_root(const struct call_tree *tree)
{
	return &tree->root;
}
