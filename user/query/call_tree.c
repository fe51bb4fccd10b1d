#include "query/call_tree.h"

#include <string.h>

#include "containers/interner.h"

/* A frame by the addresses of its texts, which spares hashing them. */
struct frame_address {
	const char *name, *file, *module;
	uint32_t line, is_inlined;
};

struct known_frame {
	struct frame frame;
	uint32_t id;
};

struct call_tree {
	const struct trace *trace;
	enum frame_merging merging;
	struct interner *frames;    /* from struct frame_address to struct known_frame */
	struct interner *frame_ids; /* by all the text that tells frames apart */
	struct interner *nodes;	    /* by their parent's id and their frame's */
};

static const struct known_frame *find_frame(struct call_tree *tree, const struct frame *frame)
{
	struct frame_address address = {frame->name, frame->file, frame->module, frame->line,
					frame->inlined};
	bool is_new;
	struct known_frame *known = interner_get(tree->frames, &address, &is_new);
	g_autofree char *text = NULL;

	if (!is_new)
		return known;
	if (tree->merging == MERGE_FOLDED)
		text = frame_folded_name(frame);
	else if (tree->merging == MERGE_FUNCTIONS)
		text = frame_title(frame, frame->file);
	else
		text = g_strdup_printf("%d %u %zu %zu %s%s%s", frame->inlined, frame->line,
				       strlen(frame->file), strlen(frame->module), frame->file,
				       frame->module, frame->name);
	*known = (struct known_frame){*frame, interner_add(tree->frame_ids, text, NULL)};
	return known;
}

uint32_t call_tree_frame_id(struct call_tree *tree, const struct frame *frame)
{
	return find_frame(tree, frame)->id;
}

static struct call_node *child_of(struct call_tree *tree, struct call_node *parent,
				  const struct frame *frame)
{
	const struct known_frame *known = find_frame(tree, frame);
	uint32_t key[] = {parent ? parent->id : UINT32_MAX, known->id};
	bool is_new;
	uint32_t id = interner_add(tree->nodes, key, &is_new);
	struct call_node *node = interner_value(tree->nodes, id);

	if (is_new)
		*node = (struct call_node){id, known->id, &known->frame, .parent = parent};
	return node;
}

struct call_tree *call_tree_create(const struct trace *trace, enum frame_merging merging)
{
	struct call_tree *tree = g_new(struct call_tree, 1);
	struct frame root = label_frame("");

	*tree = (struct call_tree){
		.trace = trace,
		.merging = merging,
		.frames = interner_create(sizeof(struct frame_address), sizeof(struct known_frame)),
		.frame_ids = interner_create(0, 0),
		.nodes = interner_create(2 * sizeof(uint32_t), sizeof(struct call_node)),
	};
	child_of(tree, NULL, &root);
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	if (!tree)
		return;
	interner_destroy(tree->frame_ids);
	interner_destroy(tree->frames);
	interner_destroy(tree->nodes);
	g_free(tree);
}

struct call_node *call_tree_add(struct call_tree *tree, const char *comm, uint32_t stack,
				const char *leaf)
{
	g_autoptr(GArray) frames = (tree->merging == MERGE_FOLDED ? frames_of : frames_shown)(
		tree->trace, stack, leaf);
	struct frame name = label_frame(*comm ? comm : "[unnamed]");
	struct call_node *node = child_of(tree, interner_value(tree->nodes, 0), &name);

	for (guint i = 0; i < frames->len; i++)
		node = child_of(tree, node, &g_array_index(frames, struct frame, i));
	return node;
}

static int compare_names(const void *left, const void *right)
{
	const struct call_node *a = *(struct call_node *const *)left;
	const struct call_node *b = *(struct call_node *const *)right;

	if (a->parent != b->parent)
		return a->parent->id < b->parent->id ? -1 : 1;
	return strcmp(a->frame->name, b->frame->name) ?: strcmp(a->frame->file, b->frame->file);
}

static void link_nodes(struct call_tree *tree)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	for (uint32_t id = 1; id < call_tree_size(tree); id++)
		g_ptr_array_add(nodes, interner_value(tree->nodes, id));
	g_ptr_array_sort(nodes, compare_names);
	/* Backwards, so that a node comes after its children. */
	for (guint i = nodes->len; i--;) {
		struct call_node *node = nodes->pdata[i];

		node->total += node->self;
		node->parent->total += node->total;
		node->next_sibling = node->parent->first_child;
		node->parent->first_child = node;
	}
}

struct call_tree *call_tree_of(const struct trace *trace, const struct result *result,
			       enum frame_merging merging)
{
	struct call_tree *tree = call_tree_create(trace, merging);

	for (guint i = 0; i < result->rows->len; i++) {
		const struct row *row = &g_array_index(result->rows, struct row, i);
		struct call_node *node = call_tree_add(tree, row->comm, row->stack, row->leaf);

		node->self += row->bytes;
		node->self_before += row->before;
	}
	link_nodes(tree);
	return tree;
}

uint32_t call_tree_size(const struct call_tree *tree)
{
	return interner_count(tree->nodes);
}

const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
	return interner_value(tree->nodes, id);
}
