/* Suppression files as Valgrind ships and generates them. */
#include "report_fixture.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "query/stacks/suppressions.h"

#define BLOCK_OF(kind, frames) "{\n name: any\n " kind "\n" frames "\n}\n"
#define LEAK(frames) BLOCK_OF("Memcheck:Leak\n match-leak-kinds: definite", frames)
#define MALLOC ";libc.so.6!malloc;libc.so.6!sysmalloc;libc.so.6!mmap"
#define MEMSET ";libc.so.6!memset"

static struct outcome report_with(struct builder *builder, const char *file, const char *format)
{
	int fd = memfd_create("supp", 0);
	g_autofree char *options =
		g_strdup_printf("--suppress /proc/self/fd/%d --format %s", fd, format);
	struct outcome outcome;

	assert_int_equal(write(fd, file, strlen(file)), strlen(file));
	outcome = run_report(builder, options);
	close(fd);
	assert_int_equal(outcome.status, 0);
	return outcome;
}

/* Each stack in `mappers` maps memory, and `toucher` fills a page. */
static bool hides(const char *file, const char *mappers, const char *toucher)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(GStrv) stacks = g_strsplit(mappers, ",", -1);
	g_auto(Outcome) outcome = {0};

	for (char **stack = stacks; *stack; stack++)
		build_map(builder, *stack, 100, 1);
	build_fill(builder, toucher, 100, 1);
	outcome = report_with(builder, file, "folded");
	return !*outcome.out;
}

TEST(only_blocks_for_leaks_apply)
{
	assert_false(hides(BLOCK_OF("Memcheck:Cond", "obj:*"), "", "main"));
	assert_false(hides(BLOCK_OF("Helgrind:Race", "obj:*"), "", "main"));
	assert_false(hides(BLOCK_OF("drd:ConflictingAccess", "obj:*"), "", "main"));
	assert_false(hides(BLOCK_OF("Memcheck:Param\nwrite(buf)", "fun:main"), "", "main"));
	assert_false(hides("{\r\nMEMCHECK:ADDR8\r\nfun:main\r\n}\r\n", "", "main"));
	assert_true(
		hides(BLOCK_OF("memcheck: LEAK\r\nMatch-Leak-Kinds: all", "fun:main"), "", "main"));
	assert_true(hides(BLOCK_OF("Addrcheck,Memcheck:Leak", "fun:main"), "", "main"));
	assert_true(hides("{\nname\nfun:main\n}\n", "", "main"));
}

TEST(a_block_that_begins_in_the_allocator_hides_what_its_caller_touches)
{
	static const char *const allocators[] = {
		"fun:malloc",
		"fun:calloc",
		"fun:realloc",
		"fun:*alloc",
		"fun:_Znwm",
		"fun:_Znam",
		"fun:_Zn*",
		"fun:_ZnwmSt11align_val_t",
		"fun:memalign\nfun:posix_memalign",
		"obj:*/vgpreload_memcheck-amd64-linux.so",
		"fun:malloc\n...",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
		g_autofree char *file =
			g_strdup_printf(LEAK("%s\nfun:known\nfun:main"), allocators[i]);

		assert_true(hides(file, "", "main;known"));
		assert_true(hides(file, "", "main;known" MEMSET));
		assert_true(hides(file, "", "main;known" MALLOC));
		assert_false(hides(file, "", "main;other" MEMSET));
	}
}

TEST(either_the_allocation_or_the_touch_may_be_in_a_helper)
{
	const char *direct = LEAK("fun:malloc\nfun:known\nfun:main");
	const char *wrapped = LEAK("fun:malloc\nfun:xmalloc\nfun:known\nfun:main");

	assert_true(hides(direct, "main;known" MALLOC, "main;known;fill"));
	assert_true(hides(wrapped, "main;known;xmalloc" MALLOC, "main;known" MEMSET));
	assert_false(hides(wrapped, "main;known;xmalloc" MALLOC, "main;known;fill"));
	assert_false(
		hides(direct, "main;known" MALLOC ",main;known;other" MALLOC, "main;known;fill"));
}

TEST(a_block_does_not_hide_what_others_allocate_below_its_caller)
{
	const char *file = LEAK("fun:malloc\nfun:main");

	assert_false(hides(file, "main" MALLOC ",main;leak" MALLOC, "main;leak" MEMSET));
	assert_false(hides(file, "main" MALLOC, "main;leak" MALLOC));
	assert_false(hides(file, "main" MALLOC ",main;libc.so.6!mmap", "main" MEMSET));
	assert_false(hides(LEAK("fun:malloc"), "main" MALLOC, "main" MEMSET));
}

TEST(valgrinds_own_names_for_frames_match)
{
	static const struct frame stack[] = {
		{.name = "clone3"},
		{.name = "__libc_start_call_main"},
		{.name = "app::name"},
		{.name = "std::vector<a::b, c<d> >::push<int>", .inlined = true},
	};
	static const char *const files[] = {
		LEAK("fun:_ZN3app4nameB5cxx11Ev.isra.0\nfun:(below main)\nfun:clone"),
		LEAK("fun:push<>\nfun:app::name@@V_1"),
		LEAK("fun:UnknownInlinedFun\nfun:app::name"),
	};
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));

	g_array_append_vals(frames, stack, G_N_ELEMENTS(stack));
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autoptr(Suppressions) suppressions = suppressions_create();

		assert_true(
			suppressions_parse(suppressions, "a", files[i], strlen(files[i]), NULL));
		assert_true(suppressions_match(suppressions, frames));
	}
}

TEST(every_format_counts_skipped_and_unmatched_blocks)
{
	const char *file = BLOCK_OF("Memcheck:Cond", "obj:*") LEAK("fun:known") LEAK("fun:kn*")
		LEAK("fun:gone") LEAK("fun:malloc\nfun:gone");
	const char *counts =
		"hid 4 KiB. Of 5 blocks, 1 skipped (not for leaks), 2 matched nothing.";
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) text = {0}, folded = {0}, json = {0};

	build_fill(builder, "main;known", 100, 1);
	text = report_with(builder, file, "text");
	folded = report_with(builder, file, "folded");
	json = report_with(builder, file, "json");
	assert_has(text.out, counts);
	assert_has(folded.err, counts);
	assert_has(json.out, "\"skipped_blocks\": 1");
	assert_has(json.out, "\"unmatched_blocks\": 2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_blocks_for_leaks_apply),
		cmocka_unit_test(
			a_block_that_begins_in_the_allocator_hides_what_its_caller_touches),
		cmocka_unit_test(either_the_allocation_or_the_touch_may_be_in_a_helper),
		cmocka_unit_test(a_block_does_not_hide_what_others_allocate_below_its_caller),
		cmocka_unit_test(valgrinds_own_names_for_frames_match),
		cmocka_unit_test(every_format_counts_skipped_and_unmatched_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
