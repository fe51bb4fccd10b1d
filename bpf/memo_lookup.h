/* Finding the current thread's stack in the unwinder's memo. See memo.h. */
#pragma once

#include "compat/memo_inputs.h"

/* Mixes a node's inputs into the scratch's hash, up to the first that it does not expect. */
__noinline int follow_node(struct scratch *scratch, const struct memo_node *node, __u64 mm)
{
	const void *bytes;
	__u64 hash;

	if (!scratch || !node)
		return false;
	bytes = open_inputs(scratch, node, mm);
	if (!bytes)
		return false;
	hash = scratch->hash;
	for (__u64 i = 0; i < MEMO_NODE_INPUTS && i < node->count; i++) {
		__u64 offset = node->inputs[i].offset % MEMO_PAGE_BYTES;
		__u64 value = opened_word(bytes, offset);

		hash = memo_mix(hash + (node->address + offset), value);
		if ((__u16)hash != node->inputs[i].expected)
			break;
	}
	scratch->hash = hash;
	return true;
}

static __always_inline const struct memo_node *find_node(__u64 key)
{
	for (__u32 way = 0; way < MEMO_WAYS; way++) {
		__u32 index = memo_set(key, settings.memo_nodes) + way;
		const struct memo_node *node = bpf_map_lookup_elem(&memo, &index);

		if (node && node->key == key)
			return node;
	}
	return NULL;
}

struct memo_search {
	struct scratch *scratch;
	__u64 mm;
	__u32 stack;
};

LOOP_BODY(follow_next_node, depth, struct memo_search *, search)
{
	const struct memo_node *node = find_node(search->scratch->hash);
	__u32 stack;

	if (!node || !follow_node(search->scratch, node, search->mm))
		return true;
	stack = *(const volatile __u32 *)&node->stack;
	if (node->check != search->scratch->hash + stack)
		return false;
	search->stack = stack;
	return true;
}

/* The stack's id, or EVENT_STACK_NONE. */
static __always_inline __u32 lookup_stack(struct scratch *scratch, __u64 root, __u64 mm)
{
	struct memo_search search = {scratch, mm, EVENT_STACK_NONE};

	scratch->hash = root;
	repeat(MEMO_MAX_DEPTH, follow_next_node, &search);
	return search.stack;
}
