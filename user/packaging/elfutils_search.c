/*
 * For `make static` only. The archives of elfutils 0.192, as in Debian 13, call these wrappers of
 * <search.h> and do not hold them. A tree begins with its root. The lock that may follow is left
 * alone, as one thread at a time uses a handle.
 */
#include <search.h>
#include <stddef.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* their header is not installed */

void *eu_tsearch(const void *key, void **tree, comparison_fn_t compare)
{
	return tsearch(key, tree, compare);
}

void *eu_tfind(const void *key, void **tree, comparison_fn_t compare)
{
	return tfind(key, tree, compare);
}

void *eu_tdelete(const void *key, void **tree, comparison_fn_t compare)
{
	return tdelete(key, tree, compare);
}

void eu_tdestroy(void **tree, void (*free_node)(void *))
{
	tdestroy(*tree, free_node);
	*tree = NULL;
}

void eu_search_tree_init(void **tree)
{
	*tree = NULL;
}

void eu_search_tree_fini(void **tree, void (*free_node)(void *))
{
	eu_tdestroy(tree, free_node);
}
