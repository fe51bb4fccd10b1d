/* The input as a file's code, its .eh_frame and its .debug_frame: every rule must be one to walk
 * by. */
#include <libelf.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "symbols/unwind/infer.h"

#define START 0x1000
#define TRIES 2

static void check_term(struct term term, unsigned last_base)
{
	g_assert_cmpuint(term.base, <=, last_base);
}

static void check_rule(const struct rule *rule)
{
	if (rule->kind != RULE_KNOWN)
		return;
	check_term(rule->cfa, REGISTER_IP);
	g_assert_cmpuint(rule->changed_count, <=, REGISTER_COUNT);
	for (unsigned i = 0; i < rule->changed_count; i++) {
		g_assert_cmpuint(rule->changed[i], <, REGISTER_COUNT);
		check_term(rule->values[i], BASE_CFA);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct elf_part all = {START, 0, size};
	const struct elf_layout layout = {.is_32_bit = size % 2,
					  .entry = START,
					  .segments = {all},
					  .segment_count = 1,
					  .eh_frame = all};
	int fd = memfd_create("code", 0);
	struct eh_frame frames;
	struct rule rule;

	elf_version(EV_CURRENT);
	g_assert_true(write(fd, data, size) == (ssize_t)size);
	eh_frame_load(&frames, fd, &layout);
	eh_frame_add_debug(&frames, g_bytes_new(data, size));
	for (size_t i = 0; i < MIN(size, TRIES); i++) {
		uint64_t address = START + data[size - 1 - i] % size;
		struct code *code = code_create(fd, &layout);

		/* A loop that pushes would use up any budget. */
		code->budget = 1000;
		rule_find(&rule, &frames, address);
		check_rule(&rule);
		infer_rule(&rule, code, address, i % 2);
		check_rule(&rule);
		infer_may_reach(code, START, address);
		code_destroy(code);
	}
	eh_frame_clear(&frames);
	close(fd);
	return 0;
}
