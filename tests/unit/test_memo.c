/* What the collector writes into the memo, read back as the BPF programs read it. */
#include "capture/memo_writer.h"
#include "unit.h"

#define STACK_ADDRESS UINT64_C(0x7ffe00000f00)
#define STACK_WORDS 4096
#define CODE 7
#define NODES (MEMO_MAX_NODES / 2)

struct thread {
	uint64_t registers[REGISTER_COUNT];
	uint64_t stack[STACK_WORDS];
	struct memo_node nodes[NODES];
	__u64 epoch;
};

static int create_thread(void **state)
{
	*state = g_new0(struct thread, 1);
	return 0;
}

static int destroy_thread(void **state)
{
	g_free(*state);
	return 0;
}

static uint64_t read_input(const struct thread *thread, uint64_t input)
{
	return input_is_register(input) ? thread->registers[input / 8]
					: thread->stack[(input - STACK_ADDRESS) / 8];
}

static uint32_t look_up(const struct thread *thread, uint64_t code)
{
	__u64 hash = memo_root(thread->epoch, code, 0, 0, false);

	for (int depth = 0; depth < MEMO_MAX_DEPTH; depth++) {
		const struct memo_node *node = &thread->nodes[memo_set(hash, NODES)];

		node += node->key != hash;
		if (node->key != hash)
			break;
		assert_true(node->address % MEMO_PAGE_BYTES + node->size <= MEMO_PAGE_BYTES);
		for (int i = 0; i < node->count; i++) {
			uint64_t input = node->address + node->inputs[i].offset;

			assert_true(node->inputs[i].offset + 8 <= node->size);
			hash = memo_mix(hash + input, read_input(thread, input));
			if ((__u16)hash != node->inputs[i].expected)
				break;
		}
		if (node->check == hash + node->stack)
			return node->stack;
	}
	return 0;
}

/* Lays out a stack in which, as in a real one, each word decides where the next one is. */
static void enter(struct thread *thread, uint64_t choices, int depth, struct unwound *unwound)
{
	size_t word = 0;

	unwound->input_count = 0;
	unwound->inputs[unwound->input_count++] = REGISTER_FP * sizeof(uint64_t);
	for (int i = 0; i < depth; i++, choices /= 4) {
		thread->stack[word] = 0x401000 + choices % 4 * 16;
		unwound->inputs[unwound->input_count++] = STACK_ADDRESS + word * 8;
		word += 2 + choices % 4 * 3;
	}
}

static void publish(struct thread *thread, const struct unwound *unwound, uint32_t stack)
{
	struct stack_snapshot snapshot = {.registers = thread->registers,
					  .pieces = {{STACK_ADDRESS, sizeof(thread->stack),
						      .bytes = (uint8_t *)thread->stack}}};

	memo_publish(&(struct memo){thread->nodes, NODES, &thread->epoch}, CODE, &snapshot, unwound,
		     stack);
}

static void many_stacks_from_one_place_are_all_kept(void **state)
{
	enum { STACKS = 256 };
	struct unwound unwound;

	for (uint32_t i = 0; i < STACKS; i++) {
		enter(*state, i, 4, &unwound);
		assert_int_equal(look_up(*state, CODE), 0);
		publish(*state, &unwound, 100 + i);
	}
	for (uint32_t i = 0; i < STACKS; i++) {
		enter(*state, i, 4, &unwound);
		assert_int_equal(look_up(*state, CODE), 100 + i);
	}
}

static void a_deep_stack_is_found_only_with_all_its_inputs(void **state)
{
	struct thread *thread = *state;
	struct unwound unwound;

	enter(thread, UINT64_C(0x123456789abcdef), 900, &unwound);
	publish(thread, &unwound, 42);
	thread->stack[1]++;
	assert_int_equal(look_up(thread, CODE), 42);
	assert_int_equal(look_up(thread, CODE + 1), 0);
	thread->registers[REGISTER_FP]++;
	assert_int_equal(look_up(thread, CODE), 0);
	thread->registers[REGISTER_FP]--;
	thread->stack[(unwound.inputs[unwound.input_count - 1] - STACK_ADDRESS) / 8]++;
	assert_int_equal(look_up(thread, CODE), 0);
}

static void a_stack_without_inputs_is_found(void **state)
{
	publish(*state, &(struct unwound){0}, 42);
	assert_int_equal(look_up(*state, CODE), 42);
}

static void a_withdrawn_stack_makes_way_for_another(void **state)
{
	struct thread *thread = *state;
	struct unwound unwound;

	enter(thread, 0, 100, &unwound);
	publish(thread, &unwound, 42);
	memo_invalidate(&(struct memo){.epoch = &thread->epoch});
	assert_int_equal(look_up(thread, CODE), 0);
	publish(thread, &unwound, 43);
	assert_int_equal(look_up(thread, CODE), 43);
}

#define MEMO_TEST(name) cmocka_unit_test_setup_teardown(name, create_thread, destroy_thread)

int main(void)
{
	const struct CMUnitTest tests[] = {
		MEMO_TEST(many_stacks_from_one_place_are_all_kept),
		MEMO_TEST(a_deep_stack_is_found_only_with_all_its_inputs),
		MEMO_TEST(a_stack_without_inputs_is_found),
		MEMO_TEST(a_withdrawn_stack_makes_way_for_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
