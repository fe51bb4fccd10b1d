/* Finding the current thread's stack in the unwinder's memo. See memo.h. */
#pragma once

#include "page_tables.h"

/*
 * Where a node's inputs can be read, or NULL. Reading stack words where the kernel sees their page
 * costs a fraction of a copy from user space.
 */
static __always_inline const void *open_inputs(struct scratch *scratch,
					       const struct memo_node *node, __u64 mm)
{
	__u64 address = node->address, size = node->size;

	if (!address) {
		read_registers(user_registers(bpf_get_current_task_btf()), scratch->entries);
		return has_plain_reads() ? (void *)as_number(scratch->bytes) : scratch->bytes;
	}
	if (has_plain_reads())
		return (void *)kernel_address(mm, address);
	if (size > MEMO_PAGE_BYTES || bpf_probe_read_user(scratch->bytes, size, (void *)address))
		return NULL;
	return scratch->bytes;
}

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
		__u64 value = has_plain_reads() ? read_word((__u64)bytes + offset)
						: *(__u64 *)(bytes + offset);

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

/* The stack's id, or EVENT_STACK_NONE. */
static __always_inline __u32 recall_stack(struct scratch *scratch, __u64 root, __u64 mm)
{
	scratch->hash = root;
	for (int depth = 0; depth < MEMO_MAX_DEPTH; depth++) {
		const struct memo_node *node = find_node(scratch->hash);
		__u32 stack;

		if (!node || !follow_node(scratch, node, mm))
			break;
		stack = *(const volatile __u32 *)&node->stack;
		if (node->check == scratch->hash + stack)
			return stack;
	}
	return EVENT_STACK_NONE;
}
