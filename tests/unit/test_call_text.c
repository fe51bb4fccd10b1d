/* The expected lines are strace 6.1's for the same calls, less its comments. */
#include <errno.h>

#include "text/call_text.h"
#include "unit.h"

static const struct {
	enum call_name name;
	uint64_t args[6];
	int64_t result;
	const char *text;
} samples[] = {
	{CALL_MMAP,
	 {0, 8192, 3, 0x22, UINT32_MAX, 0},
	 0x7f3a00000000,
	 "mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = "
	 "0x7f3a00000000"},
	{CALL_MMAP,
	 {0x1000, 4096, 0x15, 0x812, 3, 0x26000},
	 0x1000,
	 "mmap(0x1000, 4096, PROT_READ|PROT_EXEC|0x10, MAP_PRIVATE|MAP_FIXED|MAP_DENYWRITE, 3, "
	 "0x26000) = 0x1000"},
	{CALL_MMAP,
	 {0, 4096, 0, 0x54040022, UINT64_MAX, 0},
	 -ENOMEM,
	 "mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE|MAP_ANONYMOUS|MAP_HUGETLB|21<<MAP_HUGE_SHIFT, "
	 "-1, "
	 "0) = -1 ENOMEM (Cannot allocate memory)"},
	{CALL_MUNMAP, {0x1001, 1, 99}, -EINVAL, "munmap(0x1001, 1) = -1 EINVAL (Invalid argument)"},
	{CALL_BRK, {0}, 0x5000, "brk(NULL) = 0x5000"},
	{CALL_MREMAP, {0x1000, 1, 2, 0, 0xdead}, 0x1000, "mremap(0x1000, 1, 2, 0) = 0x1000"},
	{CALL_MREMAP,
	 {0x1000, 1, 2, 3, 0x2000},
	 0x2000,
	 "mremap(0x1000, 1, 2, MREMAP_MAYMOVE|MREMAP_FIXED, 0x2000) = 0x2000"},
	{CALL_PKEY_MPROTECT,
	 {0x1000, 4096, 0, UINT64_MAX},
	 0,
	 "pkey_mprotect(0x1000, 4096, PROT_NONE, -1) = 0"},
	{CALL_MADVISE, {0x1000, 4096, 4}, 0, "madvise(0x1000, 4096, MADV_DONTNEED) = 0"},
	{CALL_MADVISE, {0, 0, 77}, 0, "madvise(NULL, 0, 0x4d) = 0"},
	{CALL_MLOCKALL, {3}, 0, "mlockall(MCL_CURRENT|MCL_FUTURE) = 0"},
	{CALL_SHMAT, {7, 0, 010000}, 0x3000, "shmat(7, NULL, SHM_RDONLY) = 0x3000"},
	{CALL_REMAP_FILE_PAGES,
	 {0x1000, 4096, 0, 1, 0},
	 0,
	 "remap_file_pages(0x1000, 4096, PROT_NONE, 1, MAP_FILE) = 0"},
};

TEST(calls_read_as_in_strace)
{
	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		struct change call = {.call = {samples[i].name, .result = samples[i].result}};
		g_autofree char *text = NULL;

		memcpy(call.call.args, samples[i].args, sizeof(call.call.args));
		text = call_text(&call);
		assert_string_equal(text, samples[i].text);
	}
}

TEST(a_call_from_a_newer_recorder_shows_its_raw_arguments)
{
	struct change call = {.call = {CALL_COUNT + 5, {1, 2, 3, 4, 5, 16}}};
	g_autofree char *text = call_text(&call);

	assert_string_equal(text, "unknown(0x1, 0x2, 0x3, 0x4, 0x5, 0x10) = 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_read_as_in_strace),
		cmocka_unit_test(a_call_from_a_newer_recorder_shows_its_raw_arguments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
