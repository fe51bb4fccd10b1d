/* Unwinds and names the test's own stack, and stacks made up for files that it never runs. */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include "symbols/symbols.h"

#include <cmocka.h>

#define FIXTURE_STACK_SIZE 131072
#define DESCRIPTOR_LIMIT 64

struct symbols_fixture {
	struct symbols *symbols;
	struct code_map *map; /* of this process */
	GPtrArray *modules, *locations;
	char *directory; /* temporary */
	char *text;
	unsigned withdrawals;

	uint64_t thread_stack; /* where the second piece starts, on an alternate signal stack */
	uint64_t registers[REGISTER_COUNT];
	uint8_t stack[2][FIXTURE_STACK_SIZE];
	struct stack_snapshot snapshot;
	struct unwound unwound;
};

int symbols_fixture_setup(void **state);
int symbols_fixture_setup_with_few_descriptors(void **state);
int symbols_fixture_teardown(void **state);
#define SYMBOLS_TEST(test)                                                                         \
	cmocka_unit_test_setup_teardown(test, symbols_fixture_setup, symbols_fixture_teardown)

struct code_owner own_process(void);
/* A whole file at `start`, as an audit would describe it now. */
struct code_mapping fixture_describe_file(const char *path, uint64_t start);
void fixture_map_file(struct code_map *map, const char *path, uint64_t start);

/* Snapshots the caller's stack. */
void fixture_capture(struct symbols_fixture *fixture);
/* Makes a snapshot of nothing but `ip`, and returns its location. */
uint32_t fixture_locate(struct symbols_fixture *fixture, struct code_map *map, uint64_t ip);

/* Both wait for names, and return "root;...;leaf", valid until the next call. "?" has no name. */
const char *fixture_unwind(struct symbols_fixture *fixture);
const char *fixture_name(struct symbols_fixture *fixture, uint32_t location);
/* "file:line" of the innermost function, without the directory. */
const char *fixture_source(struct symbols_fixture *fixture, uint32_t location);

void assert_matches(const char *text, const char *glob);
