/* Stacks merged by their frames, below the names of their processes, as in a flame graph. */
#pragma once

#include "query/result.h"
#include "query/stacks/frames.h"

struct call_node {
	uint32_t id;		   /* counts from 0, the root; a parent's is lower */
	uint32_t frame_id;	   /* counts from 0 over the distinct frames */
	const struct frame *frame; /* one of those merged; a process's name is a label */
	struct call_node *parent;
	int64_t self, self_before; /* the caller's, for the stacks that end here */
	/* Only from call_tree_of(): */
	struct call_node *first_child, *next_sibling; /* in the order of their names */
	int64_t total;				      /* `self` of this node and all below it */
};

enum frame_merging {
	MERGE_FOLDED, /* all frames of one frame_folded_name() */
	/* These two are for people, and so have only frames_shown(). */
	MERGE_FUNCTIONS, /* of one name, and in a script of one file */
	MERGE_LINES,
};

typedef struct call_tree CallTree;

struct call_tree *call_tree_create(const struct trace *trace, enum frame_merging merging);
/* With the rows of a result, which must outlive it. */
struct call_tree *call_tree_of(const struct trace *trace, const struct result *result,
			       enum frame_merging merging);
void call_tree_destroy(struct call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_destroy)

/* Where the stack with that leaf ends below `comm`. Both strings must outlive the tree. */
struct call_node *call_tree_add(struct call_tree *tree, const char *comm, uint32_t stack,
				const char *leaf);

uint32_t call_tree_size(const struct call_tree *tree);
/* The root has no name. The tree is less than 5,000 nodes deep. */
const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id);
uint32_t call_tree_frame_id(struct call_tree *tree, const struct frame *frame);
