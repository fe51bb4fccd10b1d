#include "report/page/accounts.h"

#include "report/encode/interner.h"
#include "report/page/table.h"
#include "trace/costs.h"

struct accounts {
	const struct report *report;
	const struct roster *roster;
	struct stack_tree *tree;
	struct interner *all;
	GHashTable *last_identities;
};

struct accounts *accounts_create(const struct report *report, const struct roster *roster,
				 struct stack_tree *tree)
{
	struct accounts *accounts = g_new(struct accounts, 1);

	*accounts = (struct accounts){report, roster, tree, interner_create(sizeof(struct account)),
				      g_hash_table_new(NULL, NULL)};
	return accounts;
}

void accounts_destroy(struct accounts *accounts)
{
	if (!accounts)
		return;
	interner_destroy(accounts->all);
	g_hash_table_unref(accounts->last_identities);
	g_free(accounts);
}

const struct trace_identity *accounts_last_identity(struct accounts *accounts,
						    const struct trace_identity *identity)
{
	const struct trace_identity *last =
		identity->next ? g_hash_table_lookup(accounts->last_identities, identity)
			       : identity;

	if (last)
		return last;
	for (last = identity; last->next && last->next->cause == CHANGE_PROCESS_RENAME &&
			      selection_has(accounts->report->selection, last->next);)
		last = last->next;
	for (; identity != last->next; identity = identity->next)
		g_hash_table_insert(accounts->last_identities, (void *)identity, (void *)last);
	return last;
}

uint32_t accounts_find(struct accounts *accounts, enum grouping by,
		       const struct trace_identity *identity, const struct blame *blame,
		       bool inherited)
{
	const struct report *report = accounts->report;
	g_autofree char *leaf = blame_leaf(report->trace, by, identity->process, blame);
	struct account account = {by, roster_index(accounts->roster, identity->process),
				  blame->kind, 0, inherited};

	trace_spend(report->trace, text_steps(leaf));
	if (stack_filter_judge(report->query->filter, report->trace, blame->stack, leaf) !=
	    VERDICT_KEPT)
		return NO_ACCOUNT;
	account.node = stack_tree_node(accounts->tree, identity->comm,
				       grouping_shows_stacks(by) ? blame->stack : STACK_NONE, leaf);
	return intern(accounts->all, &account, NULL);
}

const struct account *accounts_get(const struct accounts *accounts, uint32_t id)
{
	return interner_key(accounts->all, id);
}

uint32_t *accounts_write(const struct accounts *accounts, struct pruned_tree *pruned,
			 struct json *json)
{
	uint32_t *numbers = g_new(uint32_t, interner_count(accounts->all));
	struct interner *joined = interner_create(sizeof(struct account));
	struct table table = {0};

	for (uint32_t id = 0; id < interner_count(accounts->all); id++) {
		struct account account = *accounts_get(accounts, id);
		bool is_new;

		account.node = pruned_tree_node(pruned, account.node);
		numbers[id] = intern(joined, &account, &is_new);
		if (is_new)
			TABLE_ADD(&table, account.by, account.process, account.kind, account.node,
				  account.inherited);
	}
	table_finish(&table, json, "accounts");
	interner_destroy(joined);
	return numbers;
}
