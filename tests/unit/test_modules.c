/* Files of code: finding them, naming their functions, and surviving what they may hold. */
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"
#include "symbols/names/plain_name.h"
#include "symbols/unwind/cfi.h"
#include "symbols_fixture.h"

#define BASE UINT64_C(0x10000000)

/* Linked so that the body of `visible` is at FUNCTION in the file. */
#define SOURCE                                                                                     \
	"static inline __attribute__((always_inline)) void inner(int *p) { *p = 1; }\n"            \
	"void visible(int *p) { inner(p); }\n"                                                     \
	"void __internal_name(int *p) __attribute__((alias(\"visible\")));\n"
#define COMPILE "cc -O2 -g -shared -nostdlib -fcf-protection=none -Wl,--build-id -o lib.so lib.c"
#define FUNCTION 0x1000

static void shell(const struct symbols_fixture *fixture, const char *script)
{
	const char *command[] = {"/bin/sh", "-ec", script, NULL};
	int status;

	assert_true(g_spawn_sync(fixture->directory, (char **)command, NULL, 0, NULL, NULL, NULL,
				 NULL, &status, NULL));
	assert_int_equal(status, 0);
}

static char *build_library(const struct symbols_fixture *fixture, const char *afterwards)
{
	shell(fixture, "cat > lib.c <<'END'\n" SOURCE "END\n" COMPILE);
	shell(fixture, afterwards);
	return g_build_filename(fixture->directory, "lib.so", NULL);
}

static const char *function_name(struct symbols_fixture *fixture)
{
	return fixture_name(fixture, fixture_locate(fixture, fixture->map, BASE + FUNCTION));
}

static const char *name_after(struct symbols_fixture *fixture, const char *script)
{
	g_autofree char *path = build_library(fixture, script);

	fixture_map_file(fixture->map, path, BASE);
	return function_name(fixture);
}

static void names_are_plain(G_GNUC_UNUSED void **state)
{
	static const char *const names[][2] = {
		{"fill.constprop.0.isra.0", "fill"},
		{"fill.cold", "fill"},
		{"pthread_create@@GLIBC_2.34", "pthread_create"},
		{"__GI__dl_map", "_dl_map"},
		{"main._omp_fn.0", "main._omp_fn"},
		{"_ZN5store5Cache3addEPKcm.part.0", "store::Cache::add"},
		{"_ZNK1A4nameB5cxx11Ev", "A::name"},
		{"_Z4growIiEvRT_", "grow<int>"},
		{"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.42",
		 "core::ptr::drop_in_place"},
		{"_RNvCs1234_7mycrate4grow", "mycrate::grow"},
		{"_Z", "_Z"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *plain = plain_name(names[i][0]);

		assert_string_equal(plain, names[i][1]);
	}
}

#define SPLIT "objcopy --only-keep-debug lib.so lib.debug; strip lib.so;"
#define LINK "objcopy --add-gnu-debuglink=lib.debug lib.so;"
#define NO_BUILD_ID COMPILE " -Wl,--build-id=none;"

static void debug_information_is_found_and_verified(void **state)
{
	assert_string_equal(name_after(*state, ":"), "visible;inner");
	assert_string_equal(name_after(*state, "strip lib.so"), "visible");
	assert_string_equal(name_after(*state, "objcopy -R .debug_aranges lib.so"),
			    "visible;inner");
	assert_string_equal(name_after(*state, COMPILE " -gz -gdwarf-4"), "visible;inner");
	assert_string_equal(name_after(*state, SPLIT LINK), "visible;inner");
	assert_string_equal(name_after(*state, SPLIT LINK "mkdir .debug; mv lib.debug .debug"),
			    "visible;inner");
	assert_string_equal(name_after(*state, NO_BUILD_ID SPLIT LINK), "visible;inner");
	assert_string_equal(name_after(*state, NO_BUILD_ID SPLIT LINK "echo >> lib.debug"),
			    "visible");
	assert_string_equal(
		name_after(*state, "rm -r .debug;" SPLIT LINK "rm lib.debug; mkfifo lib.debug"),
		"visible");
}

static void shared_and_embedded_debug_files_are_read(void **state)
{
	assert_string_equal(name_after(*state, COMPILE
				       " -include stdio.h -fno-eliminate-unused-debug-types;"
				       "cp lib.so twin.so; dwz -m shared.debug lib.so twin.so"),
			    "visible;inner");
	assert_string_equal(name_after(*state, COMPILE
				       " -fvisibility=hidden; cp lib.so symbols;"
				       "strip -g symbols; xz symbols; strip lib.so;"
				       "objcopy --add-section .gnu_debugdata=symbols.xz lib.so"),
			    "visible");
}

static void a_deleted_file_keeps_its_names(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, ":");

	fixture_map_file(fixture->map, path, BASE);
	unlink(path);
	assert_string_equal(function_name(fixture), "visible;inner");
}

static void another_file_at_the_path_gives_no_names(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, ":");
	struct code_mapping mapping = {BASE, 2 * BASE, .path = path, .inode = 1, .size = 16384};

	code_map_add(fixture->map, &mapping);
	assert_string_equal(function_name(fixture), "?");
	shell(fixture, "rm lib.so; mkfifo lib.so");
	code_map_add(fixture->map, &mapping);
	assert_string_equal(function_name(fixture), "?");

	shell(fixture, "rm lib.so;" COMPILE);
	mapping = fixture_describe_file(path, BASE);
	shell(fixture,
	      "sed s/visible/changed/g lib.so > new.so; touch -r lib.so new.so;"
	      "until [ $(stat -c %.Z lib.so) != $(stat -c %.Z new.so) ]; do touch -a new.so; done;"
	      "cp -p new.so lib.so");
	code_map_add(fixture->map, &mapping);
	assert_string_equal(function_name(fixture), "?");
}

static void code_that_is_found_late_withdraws_the_unwinds(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, ":");
	const struct code_owner owner = own_process();
	struct code_mapping jit = {BASE, BASE + FUNCTION, .is_late = true};
	struct code_map *child;

	fixture_map_file(fixture->map, path, 2 * BASE);
	assert_string_equal(function_name(fixture), "?");
	code_map_add(fixture->map, &jit);
	assert_int_equal(fixture->withdrawals, 0);

	child = code_map_fork(fixture->map, &owner);
	fixture_map_file(fixture->map, path, BASE);
	assert_int_equal(fixture->withdrawals, 1);
	fixture_map_file(fixture->map, path, BASE);
	assert_int_equal(fixture->withdrawals, 1);
	code_map_destroy(child);
	assert_int_equal(fixture->withdrawals, 2);

	code_map_add(fixture->map, &jit);
	assert_int_equal(fixture->withdrawals, 3);
	code_map_add(fixture->map, &(struct code_mapping){.start = 2 * BASE, .end = 3 * BASE});
	assert_int_equal(fixture->withdrawals, 3);
}

static void a_file_that_is_opened_late_withdraws_the_unwinds(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, ":");
	g_autofree char *link = g_build_filename(fixture->directory, "link", NULL);
	struct code_mapping mapping = fixture_describe_file(path, BASE);

	mapping.path = link;
	code_map_add(fixture->map, &mapping);
	assert_string_equal(function_name(fixture), "?");
	shell(fixture, "ln -s lib.so link");
	code_map_add(fixture->map, &mapping);
	assert_int_equal(fixture->withdrawals, 1);
	assert_string_equal(function_name(fixture), "visible;inner");
}

static void a_file_cut_while_in_use_does_no_harm(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, "truncate -s 2M lib.so");

	fixture_map_file(fixture->map, path, BASE);
	assert_string_equal(function_name(fixture), "visible;inner");
	assert_int_equal(truncate(path, 0), 0);
	assert_string_equal(
		fixture_name(fixture, fixture_locate(fixture, fixture->map, BASE + FUNCTION + 1)),
		"?");
	assert_string_equal(name_after(fixture, ":"), "visible;inner");
}

static void broken_dwarf_leaves_the_symbols(void **state)
{
	assert_string_equal(name_after(*state, "head -c 999 /bin/sh > junk;"
					       "objcopy --update-section .debug_info=junk lib.so"),
			    "visible");
}

/* As the origin of a copy, and as an archive. */
static void map_in_other_ways(struct code_map *map, const char *path)
{
	struct code_mapping mapping = fixture_describe_file(path, 2 * BASE);

	mapping.offset = mapping.size & ~UINT64_C(0xfff);
	code_map_add(map, &mapping);
	mapping.offset = UINT64_C(2) * FUNCTION;
	mapping.copy = &(struct code_copy){2 * BASE - UINT64_C(2) * FUNCTION, 2 * BASE, {1, 3, 5}};
	code_map_add(map, &mapping);
}

static void corrupt_files_do_no_harm(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, ":");
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree char *original = NULL;
	gsize size;

	assert_true(g_file_get_contents(path, &original, &size, NULL));
	for (int round = 0; round < 300; round++) {
		g_autofree char *copy = g_strdup_printf("%s.%d", path, round);
		g_autofree char *bytes = g_memdup2(original, size);

		/* Most of the file is padding. */
		for (int left = 1 + round % 20; left;) {
			size_t at = g_rand_int_range(random, 1, (int)size);

			if (original[at] || original[at - 1]) {
				bytes[at] = (char)(round % 2 ? 0xff : g_rand_int(random));
				left--;
			}
		}
		assert_true(g_file_set_contents_full(copy, bytes, (gssize)size, 0, 0600, NULL));
		map_in_other_ways(fixture->map, copy);
		fixture_map_file(fixture->map, copy, BASE);
		fixture_locate(fixture, fixture->map, BASE + FUNCTION);
		symbols_poll(fixture->symbols);
	}
	symbols_finish(fixture->symbols);
	assert_string_equal(name_after(fixture, ":"), "visible;inner");
}

static bool libdw_is_shown(const char *instructions, size_t size)
{
	static const uint8_t initial[] = {0x0c, 7, 8, 0x90, 1};
	static struct frame_description description = {
		.size = 16,
		.data_alignment = -8,
		.return_column = REGISTER_IP,
		.initial = {initial, initial + sizeof(initial)}};

	description.instructions = (struct byte_reader){(const uint8_t *)instructions,
							(const uint8_t *)instructions + size};

	struct cfi_row row = cfi_row_create(&description, 0);
	bool shown = row.cfi;

	cfi_row_destroy(&row);
	return shown;
}

static void cfi_that_would_cost_gigabytes_is_refused(G_GNUC_UNUSED void **state)
{
	g_autofree char *remember_state = g_strnfill(1000, '\x0a');

	assert_true(libdw_is_shown("\x07\x03\x0a\x0b", 4));
	assert_false(libdw_is_shown("\x07\xff\xff\xff\x3f", 5));
	assert_false(libdw_is_shown(remember_state, 1000));
}

static unsigned open_descriptors(void)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	unsigned count = 0;

	while (g_dir_read_name(directory))
		count++;
	return count;
}

static bool may_open_mapped_files(void)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/map_files", 0, NULL);
	g_autofree char *link =
		g_build_filename("/proc/self/map_files", g_dir_read_name(directory), NULL);

	return access(link, R_OK) == 0;
}

static void more_files_than_descriptors_are_all_named(void **state)
{
	enum { FILES = 100 };
	struct symbols_fixture *fixture = *state;
	g_autofree char *path =
		build_library(fixture, "for i in $(seq 100); do cp lib.so lib.so.$i; done");
	unsigned before = open_descriptors();
	uint32_t locations[FILES];

	for (int i = 0; i < FILES; i++) {
		g_autofree char *copy = g_strdup_printf("%s.%d", path, i + 1);

		fixture_map_file(fixture->map, copy, (i + 1) * BASE);
		if (i % 2 && may_open_mapped_files())
			unlink(copy);
	}
	for (int i = 0; i < FILES; i++)
		locations[i] = fixture_locate(fixture, fixture->map, (i + 1) * BASE + FUNCTION);
	assert_in_range(open_descriptors(), 0, before + DESCRIPTOR_LIMIT / 2);
	g_clear_pointer(&fixture->map, code_map_destroy);
	for (int i = 0; i < FILES; i++)
		assert_string_equal(fixture_name(fixture, locations[i]), "visible;inner");
	assert_int_equal(shortage_cause(), 0);
}

static void a_want_of_descriptors_is_told(void **state)
{
	struct symbols_fixture *fixture = *state;
	g_autofree char *path = build_library(fixture, ":");
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
	fixture_map_file(fixture->map, path, BASE);
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(shortage_cause(), EMFILE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_plain),
		cmocka_unit_test(cfi_that_would_cost_gigabytes_is_refused),
		SYMBOLS_TEST(debug_information_is_found_and_verified),
		SYMBOLS_TEST(shared_and_embedded_debug_files_are_read),
		SYMBOLS_TEST(a_deleted_file_keeps_its_names),
		SYMBOLS_TEST(another_file_at_the_path_gives_no_names),
		SYMBOLS_TEST(code_that_is_found_late_withdraws_the_unwinds),
		SYMBOLS_TEST(a_file_that_is_opened_late_withdraws_the_unwinds),
		SYMBOLS_TEST(a_file_cut_while_in_use_does_no_harm),
		SYMBOLS_TEST(broken_dwarf_leaves_the_symbols),
		SYMBOLS_TEST(corrupt_files_do_no_harm),
		cmocka_unit_test_setup_teardown(more_files_than_descriptors_are_all_named,
						symbols_fixture_setup_with_few_descriptors,
						symbols_fixture_teardown),
		SYMBOLS_TEST(a_want_of_descriptors_is_told),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
