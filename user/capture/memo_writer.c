#include "capture/memo_writer.h"

#include <glib.h>
#include <string.h>

#define WORD_BYTES sizeof(uint64_t)

/* An unwind as follow_node() in bpf/memo_lookup.h will read it. */
struct input_chain {
	const uint64_t *inputs;
	size_t count;
	__u64 hashes[UNWIND_MAX_INPUTS + 1]; /* before each input, and after the last */
};

static bool read_input(const struct stack_snapshot *snapshot, uint64_t input, uint64_t *value)
{
	const void *bytes = input_is_register(input) ? (const uint8_t *)snapshot->registers + input
						     : snapshot_bytes(snapshot, input, WORD_BYTES);

	if (bytes)
		memcpy(value, bytes, WORD_BYTES);
	return bytes != NULL;
}

static bool hash_chain(struct input_chain *chain, const struct stack_snapshot *snapshot)
{
	for (size_t i = 0; i < chain->count; i++) {
		uint64_t value;

		if (!read_input(snapshot, chain->inputs[i], &value))
			return false;
		chain->hashes[i + 1] = memo_mix(chain->hashes[i] + chain->inputs[i], value);
	}
	return true;
}

/* The node with this key, or else a free one, or else any. */
static struct memo_node *choose_node(const struct memo *memo, __u64 key)
{
	struct memo_node *set = &memo->nodes[memo_set(key, memo->count)];

	for (struct memo_node *node = set; node < set + MEMO_WAYS; node++)
		if (node->key == key || !node->key)
			return node;
	return &set[g_random_int() % MEMO_WAYS];
}

/* How many inputs from `first` on a reader takes from this node; 0 if it would go astray. */
static size_t count_followed(const struct memo_node *node, const struct input_chain *chain,
			     size_t first)
{
	if (node->key != chain->hashes[first])
		return 0;
	for (size_t i = 0; i < node->count; i++) {
		if (first + i == chain->count ||
		    node->address + node->inputs[i].offset != chain->inputs[first + i])
			return 0;
		if (node->inputs[i].expected != (__u16)chain->hashes[first + i + 1])
			return i + 1;
	}
	return node->count;
}

/* Returns how many inputs from `first` on it took. */
static size_t fill_node(struct memo_node *node, const struct input_chain *chain, size_t first,
			uint32_t stack)
{
	const uint64_t *inputs = &chain->inputs[first];
	uint64_t lowest = UINT64_MAX, highest = 0;
	size_t count = 0;

	for (; count < MIN(chain->count - first, MEMO_NODE_INPUTS) &&
	       inputs[count] / MEMO_PAGE_BYTES == inputs[0] / MEMO_PAGE_BYTES;
	     count++) {
		lowest = MIN(lowest, inputs[count]);
		highest = MAX(highest, inputs[count]);
	}
	node->key = chain->hashes[first];
	node->address = input_is_register(highest) ? 0 : lowest;
	node->size = highest + WORD_BYTES - node->address;
	node->count = count;
	for (size_t i = 0; i < count; i++)
		node->inputs[i] = (struct memo_input){inputs[i] - node->address,
						      chain->hashes[first + i + 1]};
	node->stack = first + count == chain->count ? stack : 0;
	node->check = node->stack ? chain->hashes[chain->count] + stack : 0;
	return count;
}

void memo_publish(const struct memo *memo, uint64_t code, const struct stack_snapshot *snapshot,
		  const struct unwound *unwound, uint32_t stack)
{
	struct input_chain chain;
	size_t next = 0;

	chain.inputs = unwound->inputs;
	chain.count = unwound->input_count;
	chain.hashes[0] = memo_root(*memo->epoch, code, snapshot->registers[REGISTER_IP],
				    snapshot->registers[REGISTER_SP], snapshot->in_syscall);
	if (!hash_chain(&chain, snapshot))
		return;
	for (int depth = 0; depth < MEMO_MAX_DEPTH; depth++) {
		struct memo_node *node = choose_node(memo, chain.hashes[next]);
		size_t taken = count_followed(node, &chain, next);

		next += taken ? taken : fill_node(node, &chain, next, stack);
		if (node->check == chain.hashes[next] + node->stack)
			return;
	}
}

/* Not a count, which together with another generation would give the same root. */
void memo_invalidate(const struct memo *memo)
{
	*memo->epoch = memo_mix(*memo->epoch, 1);
}
