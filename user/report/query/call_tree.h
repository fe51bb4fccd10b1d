/* A result's rows merged by the names of their frames, as a flame graph shows them. */
#pragma once

#include "report/query/query.h"
#include "report/stacks/frames.h"

struct call_node {
	struct frame frame; /* one of those merged here; for a comm, only the name is set */
	struct call_node *parent;
	struct call_node *first_child, *next_sibling; /* in the order of their names */
	int64_t self, self_before;		      /* the sums of the rows that end here */
	int64_t total;				      /* `self` of this node and all below it */
};

typedef struct call_tree CallTree;

/* The result must outlive the tree. */
struct call_tree *call_tree_create(const struct trace *trace, const struct result *result);
void call_tree_destroy(struct call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_destroy)

/* It has no name. Its children are the comms. The tree is less than 5,000 nodes deep. */
const struct call_node *call_tree_root(const struct call_tree *tree);
