/* What the page books pages to: a node of the stack tree, for one grouping, process and kind. */
#pragma once

#include "report/page/roster.h"
#include "report/page/stack_tree.h"
#include "report/query/report.h"

/* The account of what a filter hides. */
#define NO_ACCOUNT UINT32_MAX

struct account {
	uint32_t by, process, kind, node;
	/* 1 for pages from before a fork. With --pid, they were never made resident in a window. */
	uint32_t inherited;
};

struct accounts;

struct accounts *accounts_create(const struct report *report, const struct roster *roster,
				 struct stack_tree *tree);
void accounts_destroy(struct accounts *accounts);

/* A program keeps its last name throughout, so that a new name does not pass for growth. */
const struct trace_identity *accounts_last_identity(struct accounts *accounts,
						    const struct trace_identity *identity);
/* `identity` is such a last one. */
uint32_t accounts_find(struct accounts *accounts, enum grouping by,
		       const struct trace_identity *identity, const struct blame *blame,
		       bool inherited);
const struct account *accounts_get(const struct accounts *accounts, uint32_t id);

/* Pruning joins accounts. Returns the number that each was written under; the caller frees it. */
uint32_t *accounts_write(const struct accounts *accounts, struct pruned_tree *pruned,
			 struct json *json);
