/* A call tree as the tables that assets/report.js reads, pruned to fit. */
#pragma once

#include "query/call_sites.h"
#include "query/call_tree.h"
#include "report/encode/json.h"

/* Every stack that is shown, with its call site. */
struct stack_set {
	struct call_tree *tree;
	struct call_sites *sites;
	GStringChunk *leaves;
	GPtrArray *site_of_node; /* NULL where no stack ends */
	uint32_t *ranks;	 /* by node, once needed: from 0 for the heaviest */
};

/* Whether it is a label that, with all the frames below it, is no culprit. */
bool frame_is_blameless(const struct frame *frame);

struct stack_set *stack_set_create(const struct trace *trace);
void stack_set_destroy(struct stack_set *set);

/*
 * The node at which frames_of(trace, stack, leaf) ends, below `comm`, which must outlive the set.
 * The caller adds to its `self`: light nodes are the first to be pruned.
 */
struct call_node *stack_set_add(struct stack_set *set, enum grouping by, const char *comm,
				uint32_t stack, const char *leaf);

/* What is written of a set, which must not grow any more. */
struct stack_tables;

/* Keeps the `count` heaviest nodes. Below each, one "[small stacks]" node stands for the rest. */
struct stack_tables *stack_tables_create(struct stack_set *set, uint32_t count);

/* Each gives a row's number, and adds the row if need be. */
uint32_t stack_tables_node(struct stack_tables *tables, uint32_t node_id);
uint32_t stack_tables_name(struct stack_tables *tables, const char *text);

/* Ends the open object with "frames", "nodes" and "sites", adds "names", and frees the tables. */
void stack_tables_finish(struct stack_tables *tables, struct json *json);
