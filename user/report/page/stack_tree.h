/* Every stack that the page shows, as one tree that can be pruned to fit. */
#pragma once

#include "report/encode/json.h"
#include "report/replay/replay.h"

struct stack_tree;

/* Its work counts against the replay's limits. */
struct stack_tree *stack_tree_create(struct trace *trace, struct replay *replay);
void stack_tree_destroy(struct stack_tree *tree);

/* The node at which frames_of(trace, stack, leaf) ends, below `comm`. Never 0, the root. */
uint32_t stack_tree_node(struct stack_tree *tree, const char *comm, uint32_t stack,
			 const char *leaf);
/* Heavy nodes are the last to be pruned. Weigh them before the first pruning. */
void stack_tree_weigh(struct stack_tree *tree, uint32_t node, uint64_t weight);
uint32_t stack_tree_size(const struct stack_tree *tree);

/* What is written of a tree. It numbers its nodes and names anew, as they are asked for. */
struct pruned_tree;

/* Keeps the `count` heaviest nodes. Below each, one "[small stacks]" node stands for the rest. */
struct pruned_tree *pruned_tree_create(struct stack_tree *tree, uint32_t count);
void pruned_tree_destroy(struct pruned_tree *pruned);

uint32_t pruned_tree_node(struct pruned_tree *pruned, uint32_t node);
/* An index into the page's names. */
uint32_t pruned_tree_name(struct pruned_tree *pruned, const char *text);

void pruned_tree_write_tables(const struct pruned_tree *pruned, struct json *json);
void pruned_tree_write_names(const struct pruned_tree *pruned, struct json *json);
