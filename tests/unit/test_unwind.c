#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "symbols_fixture.h"

#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls)) static
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static
#endif

static struct symbols_fixture *current; /* for signal handlers */

FRAME void leaf(struct symbols_fixture *fixture)
{
	fixture_capture(fixture);
}

static inline __attribute__((always_inline)) void inlined(struct symbols_fixture *fixture)
{
	leaf(fixture);
}

static void reaches_the_entry_with_inlined_calls(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *source = g_strdup_printf("test_unwind.c:%d", __LINE__ + 2);

	leaf(fixture);
	fixture_unwind(fixture);
	assert_string_equal(fixture_source(fixture, fixture->unwound.locations[2]), source);
	inlined(fixture);
	assert_matches(
		fixture_unwind(fixture),
		"_start;__libc_start_main;*main;*_with_inlined_calls;inlined;leaf;fixture_capture");
}

FRAME void *thread_main(void *fixture)
{
	leaf(fixture);
	return NULL;
}

static void reaches_the_start_of_a_thread(void **state)
{
	struct symbols_fixture *fixture = *state;
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, fixture);
	pthread_join(thread, NULL);
	assert_matches(fixture_unwind(fixture), "*;thread_main;leaf;fixture_capture");
	assert_false(fixture->unwound.truncated);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void recurse(struct symbols_fixture *fixture, int depth)
{
	if (depth > 1)
		recurse(fixture, depth - 1);
	else
		leaf(fixture);
}

static void follows_recursion_up_to_the_limit(void **state)
{
	struct symbols_fixture *fixture = *state;

	recurse(fixture, 1);
	fixture_unwind(fixture);

	size_t shallow = fixture->unwound.count;

	recurse(fixture, 200);
	assert_matches(fixture_unwind(fixture), "_start;*;recurse;recurse;leaf;fixture_capture");
	assert_int_equal(fixture->unwound.count, shallow + 199);
	assert_true(fixture->unwound.repeatable);

	recurse(fixture, UNWIND_MAX_FRAMES);
	assert_matches(fixture_unwind(fixture), "[truncated];recurse;*");
	assert_int_equal(fixture->unwound.count, UNWIND_MAX_FRAMES);
}

FRAME void with_alloca(struct symbols_fixture *fixture, size_t size)
{
	*(volatile char *)alloca(size) = 0;
	leaf(fixture);
}

static void scramble_all_but_dependencies(struct symbols_fixture *fixture)
{
	const struct unwound *unwound = &fixture->unwound;
	const struct stack_piece *piece = &fixture->snapshot.pieces[0];
	g_autofree uint8_t *original = g_memdup2(piece->bytes, piece->size);
	uint64_t registers[REGISTER_COUNT];

	memcpy(registers, fixture->registers, sizeof(registers));
	memset(fixture->stack[0], 0x5a, piece->size);
	memset(fixture->registers, 0x5a, REGISTER_SP * sizeof(registers[0]));
	memset(&fixture->registers[REGISTER_SP + 1], 0x5a,
	       (REGISTER_IP - REGISTER_SP - 1) * sizeof(registers[0]));
	for (size_t i = 0; i < unwound->input_count; i++) {
		uint64_t input = unwound->inputs[i], offset = input - piece->address;

		if (input_is_register(input))
			fixture->registers[input / 8] = registers[input / 8];
		else
			memcpy(fixture->stack[0] + offset, original + offset, 8);
	}
}

static void depends_on_the_words_it_reports_and_few_others(void **state)
{
	struct symbols_fixture *fixture = *state;

	with_alloca(fixture, 1000);

	g_autofree char *first = g_strdup(fixture_unwind(fixture));

	assert_matches(first, "_start;*;with_alloca;leaf;fixture_capture");
	/* A return address for each caller, and the few frame pointers that a rule used. */
	assert_in_range(fixture->unwound.input_count, fixture->unwound.count - 1,
			fixture->unwound.count + 3);
	for (size_t i = 0; i < fixture->unwound.input_count; i++)
		if (input_is_register(fixture->unwound.inputs[i]))
			assert_int_equal(fixture->unwound.inputs[i] / 8, REGISTER_FP);
	scramble_all_but_dependencies(fixture);
	assert_string_equal(fixture_unwind(fixture), first);
}

/* Each of these frames depends on two words: its frame pointer and its return address. */
/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void recurse_with_alloca(struct symbols_fixture *fixture, size_t depth)
{
	*(volatile char *)alloca(1 + depth % 2) = 0;
	if (depth)
		recurse_with_alloca(fixture, depth - 1);
	else
		leaf(fixture);
}

static void too_many_inputs_make_a_stack_unrepeatable(void **state)
{
	struct symbols_fixture *fixture = *state;

	recurse_with_alloca(fixture, UNWIND_MAX_INPUTS / 2);
	assert_matches(fixture_unwind(fixture),
		       "_start;*;recurse_with_alloca;leaf;fixture_capture");
	assert_int_equal(fixture->unwound.input_count, UNWIND_MAX_INPUTS);
	assert_false(fixture->unwound.repeatable);
}

FRAME void handler(G_GNUC_UNUSED int signal)
{
	leaf(current);
}

FRAME void signal_self(int flags)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
	raise(SIGUSR1);
}

static void crosses_signal_frames(void **state)
{
	const size_t size = FIXTURE_STACK_SIZE;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	stack_t previous;

	current = *state;
	current->thread_stack = (uint64_t)__builtin_frame_address(0) - 4096;
	signal_self(0);
	assert_matches(fixture_unwind(current), "_start;*;signal_self;raise;*handler;leaf;*");

	sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = size}, &previous);
	signal_self(SA_ONSTACK);
	sigaltstack(&previous, NULL);
	munmap(memory, size);
	assert_matches(fixture_unwind(current), "_start;*;signal_self;raise;*handler;leaf;*");

	current->snapshot.pieces[1].size = 0;
	assert_matches(fixture_unwind(current), "[truncated];*handler;leaf;*");
}

static volatile sig_atomic_t interrupted;

FRAME void on_timer(G_GNUC_UNUSED int signal)
{
	if (!interrupted)
		leaf(current);
	interrupted = true;
}

/* Samples fall in prologues, epilogues, PLT stubs and the vDSO. */
static void unwinds_from_any_instruction(void **state)
{
	current = *state;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
	for (int i = 0; i < 500; i++) {
		struct timespec now;

		interrupted = false;
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
		while (!interrupted)
			clock_gettime(CLOCK_MONOTONIC, &now);
		assert_matches(fixture_unwind(current),
			       "_start;*;unwinds_from_any_instruction;*on_timer;*");
	}
}

static void crosses_jit_code_by_frame_pointer(void **state)
{
	/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
	static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
	void *page = mmap(NULL, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*jit)(struct symbols_fixture *, void (*)(struct symbols_fixture *)) = page;

	memcpy(page, code, sizeof(code));
	jit(*state, leaf);
	munmap(page, 4096);
	assert_matches(fixture_unwind(*state),
		       "_start;*;crosses_jit_code_by_frame_pointer;?;leaf;fixture_capture");
}

/* Turns the snapshot into one taken on the first instruction of what `leaf` had just called. */
static void enter_from_leaf(struct symbols_fixture *fixture, uint64_t ip)
{
	struct stack_piece *piece = &fixture->snapshot.pieces[0];

	memmove(fixture->stack[0] + 8, fixture->stack[0], FIXTURE_STACK_SIZE - 8);
	memcpy(fixture->stack[0], &fixture->registers[REGISTER_IP], 8);
	piece->address -= 8;
	fixture->registers[REGISTER_SP] -= 8;
	fixture->registers[REGISTER_IP] = ip;
}

void without_cfi(void);
__asm__(".text\n.type without_cfi, @function\n"
	"without_cfi: push %rbp\npop %rbp\nret\n.size without_cfi, . - without_cfi");

static void finds_the_caller_at_a_first_instruction(void **state)
{
	leaf(*state);
	enter_from_leaf(*state, (uint64_t)thread_main);
	assert_matches(fixture_unwind(*state), "_start;*;leaf;fixture_capture;thread_main");
	leaf(*state);
	enter_from_leaf(*state, (uint64_t)without_cfi);
	assert_matches(fixture_unwind(*state), "_start;*;leaf;fixture_capture;without_cfi");
}

static void survives_garbage_stacks(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const size_t words = 512;

	leaf(fixture);
	fixture->snapshot.pieces[0].size = 8 * words;

	const uint64_t near[] = {(uint64_t)leaf, (uint64_t)sigaction, 0,
				 fixture->registers[REGISTER_SP]};

	for (int round = 0; round < 300; round++) {
		for (size_t i = 0; i < words; i++) {
			uint64_t word = near[g_rand_int(random) % 4] +
					g_rand_int(random) % 512 * UINT64_C(8);

			memcpy(fixture->stack[0] + 8 * i, &word, 8);
		}
		code_map_unwind(fixture->map, &fixture->snapshot, &fixture->unwound);
		assert_in_range(fixture->unwound.count, 1, UNWIND_MAX_FRAMES);
		for (size_t i = 0; i < fixture->unwound.input_count; i++)
			assert_true(input_is_register(fixture->unwound.inputs[i]) ||
				    fixture->unwound.inputs[i] - near[3] < 8 * words);
	}
}

static void a_fork_keeps_the_code_it_had(void **state)
{
	struct symbols_fixture *fixture = *state;
	const struct code_owner owner = own_process();
	struct code_map *child = code_map_fork(fixture->map, &owner);
	uint64_t address = (uint64_t)leaf;
	uint32_t location = fixture_locate(fixture, fixture->map, address);

	code_map_remove(fixture->map, address, address + 1);
	assert_string_equal(fixture_name(fixture, fixture_locate(fixture, fixture->map, address)),
			    "?");
	assert_string_equal(
		fixture_name(fixture, fixture_locate(fixture, fixture->map, address + 1)), "leaf");
	assert_int_equal(fixture_locate(fixture, child, address), location);
	code_map_destroy(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SYMBOLS_TEST(reaches_the_entry_with_inlined_calls),
		SYMBOLS_TEST(reaches_the_start_of_a_thread),
		SYMBOLS_TEST(follows_recursion_up_to_the_limit),
		SYMBOLS_TEST(depends_on_the_words_it_reports_and_few_others),
		SYMBOLS_TEST(too_many_inputs_make_a_stack_unrepeatable),
		SYMBOLS_TEST(crosses_signal_frames),
		SYMBOLS_TEST(unwinds_from_any_instruction),
		SYMBOLS_TEST(crosses_jit_code_by_frame_pointer),
		SYMBOLS_TEST(finds_the_caller_at_a_first_instruction),
		SYMBOLS_TEST(survives_garbage_stacks),
		SYMBOLS_TEST(a_fork_keeps_the_code_it_had),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
