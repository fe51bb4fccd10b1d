#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/jit/perf_map.h"
#include "symbols_fixture.h"

static char map_path[64];

static void assert_line(const char *text, uint64_t start, uint64_t end, const char *name)
{
	size_t size = strlen(text);
	g_autofree char *unterminated = g_memdup2(text, size);
	struct perf_map_line line;

	assert_int_equal(perf_map_parse_line(unterminated, size, true, &line), size);
	assert_int_equal(line.start, start);
	assert_int_equal(line.end, end);
	assert_int_equal(line.name_length, strlen(name));
	assert_memory_equal(line.name, name, line.name_length);
}

static void parses_lines_as_they_are_written(G_GNUC_UNUSED void **state)
{
	static const char *const malformed[] = {"\n",
						"1000\n",
						"1000 20",
						"-1 20 f\n",
						"1000 2g f\n",
						"# 10 20 f\n",
						"ffffffffffffffff 2 f\n",
						"100000000000000000000 2 f\n"};
	struct perf_map_line line;

	assert_line("1000 20 two words\n", 0x1000, 0x1020, "two words");
	assert_line("0x00000000000010A0 0x0000000000000020 f", 0x10a0, 0x10c0, "f");
	assert_line(" 1000\t20  f \r\n", 0x1000, 0x1020, "f");
	for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++)
		assert_line(malformed[i], 0, 0, "");
	assert_int_equal(perf_map_parse_line("1000 20 f", 9, false, &line), 0);
}

static void assert_split(const char *whole, const char *expected)
{
	struct trace_line name =
		perf_map_split_name(&(struct perf_map_line){0, 1, whole, strlen(whole)});
	g_autofree char *parts = g_strdup_printf("%s|%s|%u", name.function, name.file, name.line);

	symbol_line_clear(&name);
	assert_string_equal(parts, expected);
}

static void takes_the_source_out_of_names(G_GNUC_UNUSED void **state)
{
	assert_split("JS:*grow /srv/my app.js:12:5", "grow|/srv/my app.js|12");
	assert_split("LazyCompile:~get size node:internal/x:7", "get size|node:internal/x|7");
	assert_split("JS:^ /a.js:1:1", "(anonymous)|/a.js|1");
	assert_split("py::Cache.add:/srv/app.py", "py::Cache.add|/srv/app.py|0");
	assert_split("void Main.run(int)", "void Main.run(int)||0");
	assert_split("JS:\xff", "JS:\xff||0");
}

/* Returns the new size. */
static uint64_t append(const char *text)
{
	FILE *file = fopen(map_path, "a");

	assert_non_null(file);
	fputs(text, file);

	long size = ftell(file);

	fclose(file);
	return size;
}

static uint32_t locate(struct symbols_fixture *fixture, uint64_t address)
{
	return fixture_locate(fixture, fixture->map, address);
}

static const char *name_at(struct symbols_fixture *fixture, uint64_t address)
{
	return fixture_name(fixture, locate(fixture, address));
}

static void a_reused_address_has_the_name_of_its_time(void **state)
{
	struct symbols_fixture *fixture = *state;
	uint64_t first = append("1000 100 old\r\n"), second = append("1040 10 new\n");
	uint64_t third = append("1040 20 new\n");

	code_map_perf_map_grew(fixture->map, first);

	uint32_t before = locate(fixture, 0x1048);

	code_map_perf_map_grew(fixture->map, second);

	uint32_t after = locate(fixture, 0x1048);

	code_map_perf_map_grew(fixture->map, third);
	assert_int_equal(locate(fixture, 0x1048), after);
	assert_string_equal(fixture_name(fixture, before), "old");
	assert_string_equal(fixture_name(fixture, after), "new");
	assert_string_equal(name_at(fixture, 0x1060), "old");
	assert_string_equal(name_at(fixture, 0x1100), "?");
}

static void a_map_written_late_and_deleted_still_names(void **state)
{
	struct symbols_fixture *fixture = *state;
	uint32_t location = locate(fixture, 0x2000), last = locate(fixture, 0x3000);

	code_map_perf_map_grew(fixture->map, append("2000 8 first\n2000 8 second\n3000 8 unended"));
	unlink(map_path);
	g_clear_pointer(&fixture->map, code_map_destroy);
	assert_string_equal(fixture_name(fixture, location), "first");
	assert_string_equal(fixture_name(fixture, last), "unended");
}

static void attaching_takes_the_map_as_it_is(void **state)
{
	struct symbols_fixture *fixture = *state;
	const struct code_owner owner = own_process();

	append("1000 8 first\n1000 8 second\n");
	code_map_destroy(fixture->map);
	fixture->map = code_map_create(fixture->symbols, &owner);
	append("1000 8 third\n");
	assert_string_equal(name_at(fixture, 0x1000), "second");

	assert_int_equal(truncate(map_path, 0), 0);
	code_map_perf_map_grew(fixture->map, append("1000 8 anew\n"));
	assert_string_equal(name_at(fixture, 0x1000), "anew");
}

static void a_forked_child_has_its_parents_names(void **state)
{
	struct symbols_fixture *fixture = *state;
	struct code_map *parent = fixture->map;

	code_map_perf_map_grew(parent, append("1000 8 shared\n"));
	fixture->map = code_map_fork(parent, &(struct code_owner){.pid = -1, .inner_pid = -1});
	code_map_destroy(parent);
	assert_string_equal(name_at(fixture, 0x1000), "shared");
}

static void python_stubs_need_no_frame_pointer(void **state)
{
	struct symbols_fixture *fixture = *state;
	const uint64_t stack[] = {0, 0x20006, 0, 0x30006};

	code_map_perf_map_grew(fixture->map,
			       append("10000 b py::inner:a.py\n20000 b py::outer:a.py\n"
				      "30000 b other\n"));
	fixture->registers[REGISTER_IP] = 0x10006;
	fixture->registers[REGISTER_SP] = 0x7000000;
	fixture->snapshot = (struct stack_snapshot){
		fixture->registers,
		.pieces = {{0x7000000, sizeof(stack), .bytes = (const uint8_t *)stack}}};
	assert_string_equal(fixture_unwind(fixture), "[truncated];other;py::outer;py::inner");
}

static void the_rest_of_a_long_line_is_no_line(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *filler = g_strnfill(65536 - strlen("1000 8 "), 'x');

	append("1000 8 ");
	append(filler);
	code_map_perf_map_grew(fixture->map, append("2000 8 smuggled\n3000 8 next\n"));
	assert_int_equal(strlen(name_at(fixture, 0x1000)), PERF_MAP_MAX_NAME);
	assert_string_equal(name_at(fixture, 0x2000), "?");
	assert_string_equal(name_at(fixture, 0x3000), "next");
}

static void a_huge_map_is_not_read(void **state)
{
	struct symbols_fixture *fixture = *state;
	const off_t size = INT64_C(1) << 32;

	append("1000 8 early\n");
	assert_int_equal(truncate(map_path, size), 0);
	code_map_perf_map_grew(fixture->map, size);
	assert_string_equal(name_at(fixture, 0x1000), "[perf map too long]");
}

static void only_a_plain_file_is_read(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *other = g_strconcat(map_path, ".other", NULL);
	uint64_t size = append("1000 8 secret\n");

	assert_int_equal(rename(map_path, other), 0);
	for (int kind = 0; kind < 3; kind++) {
		assert_int_equal(kind == 0   ? symlink(other, map_path)
				 : kind == 1 ? link(other, map_path)
					     : mkfifo(map_path, 0600),
				 0);
		code_map_perf_map_grew(fixture->map, size);
		assert_string_equal(name_at(fixture, 0x1000), "?");
		unlink(map_path);
	}
	unlink(other);
}

static void another_users_file_is_not_read(void **state)
{
	struct symbols_fixture *fixture = *state;
	uid_t writer = geteuid() ? geteuid() : 4242;
	struct code_owner owner = {.pid = -1, .inner_pid = getpid(), .uid = writer + 1};

	append("1000 8 planted\n");
	assert_int_equal(chown(map_path, writer, -1), 0);
	for (; owner.uid >= writer; owner.uid--) {
		code_map_destroy(fixture->map);
		fixture->map = code_map_create(fixture->symbols, &owner);
		assert_string_equal(name_at(fixture, 0x1000),
				    owner.uid == writer ? "planted" : "?");
	}
}

static void a_flood_of_addresses_shares_one_location(void **state)
{
	struct symbols_fixture *fixture = *state;

	for (uint64_t address = 1; address < 100000; address++)
		locate(fixture, address);
	assert_in_range(fixture->locations->len, 1, 70000);
	assert_string_equal(name_at(fixture, 100000), "[too many locations]");
}

static int setup(void **state)
{
	unlink(map_path);
	return symbols_fixture_setup(state);
}

static int teardown(void **state)
{
	unlink(map_path);
	return symbols_fixture_teardown(state);
}

static void more_maps_than_descriptors_all_name(void **state)
{
	struct symbols_fixture *fixture = *state;
	const struct code_owner owner = own_process();
	struct code_map *maps[4 * DESCRIPTOR_LIMIT];

	append("1000 8 first\n");
	for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
		maps[i] = code_map_create(fixture->symbols, &owner);
	for (size_t i = 0; i < G_N_ELEMENTS(maps); i++) {
		assert_string_equal(fixture_name(fixture, fixture_locate(fixture, maps[i], 0x1000)),
				    "first");
		code_map_destroy(maps[i]);
	}
}

#define MAP_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_lines_as_they_are_written),
		cmocka_unit_test(takes_the_source_out_of_names),
		MAP_TEST(a_reused_address_has_the_name_of_its_time),
		MAP_TEST(a_map_written_late_and_deleted_still_names),
		MAP_TEST(attaching_takes_the_map_as_it_is),
		MAP_TEST(a_forked_child_has_its_parents_names),
		MAP_TEST(python_stubs_need_no_frame_pointer),
		MAP_TEST(the_rest_of_a_long_line_is_no_line),
		cmocka_unit_test_setup_teardown(more_maps_than_descriptors_all_name,
						symbols_fixture_setup_with_few_descriptors,
						teardown),
		MAP_TEST(a_huge_map_is_not_read),
		MAP_TEST(only_a_plain_file_is_read),
		MAP_TEST(another_users_file_is_not_read),
		MAP_TEST(a_flood_of_addresses_shares_one_location),
	};

	g_snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
	return cmocka_run_group_tests(tests, NULL, NULL);
}
