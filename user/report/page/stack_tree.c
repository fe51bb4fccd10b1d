#include "report/page/stack_tree.h"

#include "report/encode/interner.h"
#include "report/page/table.h"
#include "report/text/escape.h"
#include "trace/costs.h"

#define LONGEST_NAME 1000
/* What a frame of a new stack and a new node cost, in the steps of trace_limits. */
#define FRAME_STEPS 2
#define NODE_STEPS 8
#define LEAF_STEPS 512 /* for a thread, a process or a region: each brings accounts of its own */
#define NO_NAME 0      /* the empty one, which every catalog starts with */
#define UNNUMBERED UINT32_MAX

/* As in assets/report.js. */
enum { FRAME_LABEL = 1, FRAME_OWN = 2, FRAME_INLINED = 4 };

/* The three texts are ids in an interner of strings. */
struct frame_key {
	uint32_t name, file, module;
	uint32_t line, flags;
};

struct node_key {
	uint32_t parent, frame;
};

struct node_facts {
	uint32_t site;	 /* the call site of the stacks that end here: this node or an ancestor */
	uint64_t weight; /* its own, and once ranked its descendants' too */
	uint32_t rank;	 /* from 0 for the heaviest; an ancestor's is always lower */
};

/* Interned tables of names, frames and nodes, with an array of facts about each node. */
struct catalog {
	struct interner *names, *frames, *nodes;
	GArray *facts;
};

struct stack_tree {
	struct trace *trace;
	struct replay *replay;
	struct catalog catalog;
	/* Short cuts past the hashing of text: (location, inline depth) and whole stacks. */
	struct interner *places, *stacks;
	GArray *frame_of_place, *node_of_stack;
	bool ranked;
};

struct pruned_tree {
	const struct catalog *source;
	struct catalog catalog;
	uint32_t *numbers; /* for each node of the source */
	uint32_t count;
};

static struct node_facts *facts_of(const struct catalog *catalog, uint32_t node)
{
	return &g_array_index(catalog->facts, struct node_facts, node);
}

static const struct node_key *key_of(const struct catalog *catalog, uint32_t node)
{
	return interner_key(catalog->nodes, node);
}

static uint32_t add_label(struct catalog *catalog, const char *text)
{
	struct frame_key key = {.name = intern(catalog->names, text, NULL), .flags = FRAME_LABEL};

	return intern(catalog->frames, &key, NULL);
}

static uint32_t add_node(struct catalog *catalog, uint32_t parent, uint32_t frame)
{
	bool is_new;
	uint32_t node = intern(catalog->nodes, &(struct node_key){parent, frame}, &is_new);
	struct node_facts facts = {.site = node};

	if (is_new)
		g_array_append_val(catalog->facts, facts);
	return node;
}

static struct catalog catalog_create(void)
{
	struct catalog catalog = {
		interner_create(0),
		interner_create(sizeof(struct frame_key)),
		interner_create(sizeof(struct node_key)),
		g_array_new(FALSE, FALSE, sizeof(struct node_facts)),
	};

	add_label(&catalog, "");
	add_node(&catalog, 0, UNNUMBERED); /* the root, which no child can be taken for */
	return catalog;
}

static void catalog_destroy(struct catalog *catalog)
{
	interner_destroy(catalog->names);
	interner_destroy(catalog->frames);
	interner_destroy(catalog->nodes);
	g_array_unref(catalog->facts);
}

struct stack_tree *stack_tree_create(struct trace *trace, struct replay *replay)
{
	struct stack_tree *tree = g_new0(struct stack_tree, 1);

	tree->trace = trace;
	tree->replay = replay;
	tree->catalog = catalog_create();
	tree->places = interner_create(2 * sizeof(uint32_t));
	tree->stacks = interner_create(3 * sizeof(uint32_t));
	tree->frame_of_place = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	tree->node_of_stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	return tree;
}

void stack_tree_destroy(struct stack_tree *tree)
{
	if (!tree)
		return;
	catalog_destroy(&tree->catalog);
	interner_destroy(tree->places);
	interner_destroy(tree->stacks);
	g_array_unref(tree->frame_of_place);
	g_array_unref(tree->node_of_stack);
	g_free(tree);
}

static uint32_t add_frame(struct stack_tree *tree, const struct frame *frame, uint32_t inline_depth)
{
	struct catalog *catalog = &tree->catalog;
	bool is_new;
	uint32_t place;

	if (!frame->location)
		return add_label(catalog, frame->name);
	place = intern(tree->places, (uint32_t[]){frame->location, inline_depth}, &is_new);
	if (is_new) {
		struct frame_key key = {
			intern(catalog->names, frame->name, NULL),
			intern(catalog->names, frame->file, NULL),
			intern(catalog->names, frame->module, NULL),
			frame->line,
			(frame_is_own(frame) ? FRAME_OWN : 0) |
				(frame->inlined ? FRAME_INLINED : 0),
		};
		uint32_t id = intern(catalog->frames, &key, NULL);

		g_array_append_val(tree->frame_of_place, id);
	}
	return g_array_index(tree->frame_of_place, uint32_t, place);
}

static uint32_t add_stack(struct stack_tree *tree, const char *comm, const GArray *frames)
{
	struct catalog *catalog = &tree->catalog;
	uint32_t node = add_node(catalog, 0, add_label(catalog, comm));
	uint32_t site = node, inline_depth = 0;
	guint site_index = frames_call_site(frames);

	/* "[before tracing]" says more of such bytes than the region below it. */
	if (!g_array_index(frames, struct frame, site_index).location)
		site_index = 0;
	for (guint i = 0; i < frames->len; i++) {
		const struct frame *frame = &g_array_index(frames, struct frame, i);

		inline_depth = frame->inlined ? inline_depth + 1 : 0;
		node = add_node(catalog, node, add_frame(tree, frame, inline_depth));
		if (i == site_index)
			site = node;
	}
	facts_of(catalog, node)->site = site;
	return node;
}

uint32_t stack_tree_node(struct stack_tree *tree, const char *comm, uint32_t stack,
			 const char *leaf)
{
	struct interner *names = tree->catalog.names;
	bool is_new, is_new_leaf = false;
	uint32_t key[] = {intern(names, comm, NULL), stack,
			  leaf ? intern(names, leaf, &is_new_leaf) : UNNUMBERED};
	uint32_t id = intern(tree->stacks, key, &is_new);

	trace_spend(tree->trace, text_steps(comm) + text_steps(leaf) + is_new_leaf * LEAF_STEPS);
	if (is_new) {
		/* Past the limits the replay's next step fails, and no page is written. */
		bool affordable = replay_check_limits(tree->replay, NULL);
		g_autoptr(GArray) frames =
			frames_of(tree->trace, affordable ? stack : STACK_LOST, leaf);
		uint32_t size = stack_tree_size(tree), node = add_stack(tree, comm, frames);

		replay_charge(tree->replay, FRAME_STEPS * frames_steps(frames) +
						    NODE_STEPS * (stack_tree_size(tree) - size));
		g_array_append_val(tree->node_of_stack, node);
	}
	return g_array_index(tree->node_of_stack, uint32_t, id);
}

void stack_tree_weigh(struct stack_tree *tree, uint32_t node, uint64_t weight)
{
	facts_of(&tree->catalog, node)->weight += weight;
}

uint32_t stack_tree_size(const struct stack_tree *tree)
{
	return tree->catalog.facts->len;
}

static int heavier_first(const void *one, const void *other, void *catalog)
{
	uint64_t a = facts_of(catalog, *(const uint32_t *)one)->weight;
	uint64_t b = facts_of(catalog, *(const uint32_t *)other)->weight;

	return (a < b) - (a > b);
}

static void rank_nodes(struct catalog *catalog)
{
	uint32_t count = catalog->facts->len;
	g_autoptr(GArray) order = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);

	for (uint32_t node = count - 1; node; node--)
		facts_of(catalog, key_of(catalog, node)->parent)->weight +=
			facts_of(catalog, node)->weight;
	for (uint32_t node = 0; node < count; node++)
		g_array_append_val(order, node);
	/* The sort is stable, so a parent stays ahead of a child of equal weight. */
	g_array_sort_with_data(order, heavier_first, catalog);
	for (uint32_t rank = 0; rank < count; rank++)
		facts_of(catalog, g_array_index(order, uint32_t, rank))->rank = rank;
}

uint32_t pruned_tree_name(struct pruned_tree *pruned, const char *text)
{
	g_autoptr(GString) name = NULL;

	if (!*text)
		return NO_NAME;
	name = g_string_new(NULL);
	append_fitted(name, text, LONGEST_NAME, FALSE);
	return intern(pruned->catalog.names, name->str, NULL);
}

/* `numbers` holds 0 for a frame that was not copied yet. */
static uint32_t copy_frame(struct pruned_tree *pruned, uint32_t frame, uint32_t *numbers)
{
	const struct interner *names = pruned->source->names;

	if (!numbers[frame]) {
		struct frame_key key =
			*(const struct frame_key *)interner_key(pruned->source->frames, frame);

		key.name = pruned_tree_name(pruned, interner_key(names, key.name));
		key.file = pruned_tree_name(pruned, interner_key(names, key.file));
		key.module = pruned_tree_name(pruned, interner_key(names, key.module));
		numbers[frame] = intern(pruned->catalog.frames, &key, NULL);
	}
	return numbers[frame];
}

struct pruned_tree *pruned_tree_create(struct stack_tree *tree, uint32_t count)
{
	struct pruned_tree *pruned = g_new(struct pruned_tree, 1);
	const struct catalog *source = &tree->catalog;
	uint32_t *frame_numbers = g_new0(uint32_t, interner_count(source->frames));
	uint32_t *numbers = g_new0(uint32_t, stack_tree_size(tree));

	if (!tree->ranked)
		rank_nodes(&tree->catalog);
	tree->ranked = true;
	*pruned = (struct pruned_tree){source, catalog_create(), numbers, count};
	for (uint32_t node = 1; node < stack_tree_size(tree); node++) {
		const struct node_key *key = key_of(source, node);

		/* A pruned node takes the number of its nearest ancestor that was kept. */
		numbers[node] = numbers[key->parent];
		if (facts_of(source, node)->rank >= count)
			continue;
		numbers[node] = add_node(&pruned->catalog, numbers[key->parent],
					 copy_frame(pruned, key->frame, frame_numbers));
		facts_of(&pruned->catalog, numbers[node])->site =
			numbers[facts_of(source, node)->site];
	}
	g_free(frame_numbers);
	return pruned;
}

void pruned_tree_destroy(struct pruned_tree *pruned)
{
	if (!pruned)
		return;
	catalog_destroy(&pruned->catalog);
	g_free(pruned->numbers);
	g_free(pruned);
}

uint32_t pruned_tree_node(struct pruned_tree *pruned, uint32_t node)
{
	if (!node || facts_of(pruned->source, node)->rank < pruned->count)
		return pruned->numbers[node];
	return add_node(&pruned->catalog, pruned->numbers[node],
			add_label(&pruned->catalog, "[small stacks]"));
}

void pruned_tree_write_tables(const struct pruned_tree *pruned, struct json *json)
{
	const struct catalog *catalog = &pruned->catalog;
	struct table table = {0};

	for (uint32_t i = 0; i < interner_count(catalog->frames); i++) {
		const struct frame_key *frame = interner_key(catalog->frames, i);

		TABLE_ADD(&table, frame->name, frame->file, frame->line, frame->module,
			  frame->flags);
	}
	table_finish(&table, json, "frames");
	TABLE_ADD(&table, 0, 0, 0);
	for (uint32_t node = 1; node < catalog->facts->len; node++)
		TABLE_ADD(&table, key_of(catalog, node)->parent, key_of(catalog, node)->frame,
			  facts_of(catalog, node)->site);
	table_finish(&table, json, "nodes");
}

void pruned_tree_write_names(const struct pruned_tree *pruned, struct json *json)
{
	json_begin_array(json, "names");
	for (uint32_t i = 0; i < interner_count(pruned->catalog.names); i++)
		json_string(json, NULL, interner_key(pruned->catalog.names, i));
	json_end_array(json);
}
