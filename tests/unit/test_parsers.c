/* Sizes, durations, suppressions, and the escaping of untrusted text. */
#include "report_fixture.h"

#include <string.h>

#include "query/stacks/suppressions.h"
#include "text/escape.h"
#include "text/units.h"

static uint64_t parsed(bool (*parse)(const char *, uint64_t *, GError **), const char *text)
{
	uint64_t value;

	if (!parse(text, &value, NULL))
		fail_msg("'%s' was refused", text);
	return value;
}

TEST(sizes_and_durations_read_as_people_type_them)
{
	static const char *const bad[] = {"",	  "K",	  "-1",	  "1.2.3", "1e3",
					  "0x10", ".",	  "5 5",  "5X",	   "1h30",
					  "1s1m", "1m1m", "1G5M", "1m.s",  "99999999999999999999"};
	uint64_t value;

	assert_int_equal(parsed(size_parse, "4096"), 4096);
	assert_int_equal(parsed(size_parse, "512K"), 512 << 10);
	assert_int_equal(parsed(size_parse, " 5 mib\r\n"), 5 << 20);
	assert_int_equal(parsed(size_parse, "1.5g"), 3 << 29);
	assert_int_equal(parsed(size_parse, "9223372036854775807"), INT64_MAX);
	assert_int_equal(parsed(duration_parse, "12"), 12 * NS_PER_SECOND);
	assert_int_equal(parsed(duration_parse, "86399.000000001S"), 86399 * NS_PER_SECOND + 1);
	assert_int_equal(parsed(duration_parse, "200ms"), 200000000);
	assert_int_equal(parsed(duration_parse, "2m"), 120 * NS_PER_SECOND);
	assert_int_equal(parsed(size_parse, "10Mi"), 10 << 20);
	assert_int_equal(parsed(duration_parse, "1h30m"), 5400 * NS_PER_SECOND);
	assert_int_equal(parsed(duration_parse, "1D 2 min 0.5s\r\n"), 86520500000000);
	assert_int_equal(parsed(duration_parse, duration_text(185 * NS_PER_SECOND).text),
			 185 * NS_PER_SECOND);
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(size_parse(bad[i], &value, NULL) ||
			     duration_parse(bad[i], &value, NULL));
}

TEST(sizes_and_durations_print_short)
{
	assert_string_equal(size_text(0).text, "0 B");
	assert_string_equal(size_text(12288).text, "12 KiB");
	assert_string_equal(size_text(-(3 << 19)).text, "-1.5 MiB");
	assert_string_equal(size_text((1 << 30) - 4096).text, "1.0 GiB");
	assert_string_equal(size_text(INT64_MIN).text, "-8.0 EiB");
	assert_string_equal(signed_size_text(4096).text, "+4 KiB");
	assert_string_equal(duration_text(12500000).text, "12.5 ms");
	assert_string_equal(duration_text(200 * NS_PER_SECOND).text, "3m20s");
	assert_string_equal(seconds_text(1000000001).text, "1.000000001");
}

static bool suppresses(const char *file)
{
	static const struct frame stack[] = {
		{.name = "main", .file = "src/app.c", .line = 7, .module = "/bin/app"},
		{.name = "pool::grow", .file = "", .module = "/lib/libpool.so.1"},
		{.name = "pool::grow", .file = "", .module = "/lib/libpool.so.1"},
		{.name = "malloc", .file = "", .module = "/lib/libc.so.6"},
		{.name = "sysmalloc", .file = "", .module = "/lib/libc.so.6"},
	};
	g_autoptr(Suppressions) suppressions = suppressions_create();
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	g_autoptr(GError) error = NULL;

	g_array_append_vals(frames, stack, G_N_ELEMENTS(stack));
	if (!suppressions_parse(suppressions, "a.supp", file, strlen(file), &error))
		fail_msg("%s", error->message);
	return suppressions_match(suppressions, frames);
}

#define BLOCK(frames) "{\n name\n Memcheck:Leak\n match-leak-kinds: all\n" frames "\n}\n"

TEST(a_block_matches_neighbouring_frames_anywhere)
{
	assert_true(suppresses(BLOCK("fun:main")));
	assert_true(suppresses(BLOCK("fun:m?lloc\nfun:pool::*")));
	assert_true(suppresses(BLOCK("fun:pool::grow\nfun:main")));
	assert_true(suppresses(BLOCK("fun:malloc\n...\nsrc:app.c:7\n...")));
	assert_true(suppresses(BLOCK("fun:_ZN4pool4growEm")));
	assert_true(suppresses(BLOCK("fun:_ZN4pool*")));
	assert_true(suppresses(BLOCK("obj:*/libc.so*\nobj:libpool.so.1")));
	assert_true(suppresses(BLOCK("fun:nothing") BLOCK("fun:main")));
	assert_false(suppresses(BLOCK("fun:malloc\nfun:main")));
	assert_false(suppresses(BLOCK("fun:main\n...\nfun:malloc")));
	assert_false(suppresses(BLOCK("fun:mall")));
	assert_false(suppresses(BLOCK("src:app.c:8")));
	assert_false(suppresses(""));
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
	assert_true(suppresses("\xef\xbb\xbf{\r\n\tname\r\n\r\n  # why\r\nMemcheck:Leak\r\n"
			       "  FUN:malloc \r\n}"));
	assert_true(suppresses("# why\r{\rname\rMemcheck:Leak\rfun:malloc\r}\r"));
}

static void assert_refused(const char *file, const char *message)
{
	g_autoptr(Suppressions) suppressions = suppressions_create();
	g_autoptr(GError) error = NULL;

	assert_false(suppressions_parse(suppressions, "a.supp", file, strlen(file), &error));
	assert_has(error->message, message);
}

TEST(a_bad_file_is_refused_with_its_line)
{
	assert_refused("# leaks\nleak:malloc\n", "a.supp:2: expected '{'");
	assert_refused("\n{\nname\nfun:a\n", "a.supp:2: this suppression lacks its '}'");
	assert_refused("{\nname\nMemcheck:Leak\n}\n", "a.supp:1: this suppression has no frames");
	assert_refused(BLOCK("fun:a\nfnu:b"), "a.supp:6: expected fun:NAME");
	assert_refused("{\nname\nMemcheck:Leak\nfnu:b\nfun:a\n}", "a.supp:4: expected fun:NAME");
}

static void assert_escaped(void (*append)(GString *, const char *), const char *text,
			   const char *expected)
{
	g_autoptr(GString) out = g_string_new(NULL);

	append(out, text);
	assert_string_equal(out->str, expected);
}

static void append_in_8_columns(GString *out, const char *text)
{
	append_fitted(out, text, 8, TRUE);
}

TEST(untrusted_text_is_escaped_for_each_use)
{
	assert_escaped(append_plain, "a\033]0;\a\xc2\x85\xff", "a ]0;  \xef\xbf\xbd");
	assert_escaped(append_json_string, "\\\n</script>", "\"\\\\\\u000a\\u003c/script\\u003e\"");
	assert_escaped(append_csv_field, "\t=1+1", "' =1+1");
	assert_escaped(append_csv_field, "a,\"b\"", "\"a,\"\"b\"\"\"");
	assert_escaped(append_shell_word, "@load#2", "@load#2");
	assert_escaped(append_shell_word, "$(x) y", "'$(x) y'");
	assert_escaped(append_in_8_columns, "abc", "abc     ");
	assert_escaped(append_in_8_columns, "日本語の名前", "日本... ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_and_durations_read_as_people_type_them),
		cmocka_unit_test(sizes_and_durations_print_short),
		cmocka_unit_test(a_block_matches_neighbouring_frames_anywhere),
		cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
		cmocka_unit_test(a_bad_file_is_refused_with_its_line),
		cmocka_unit_test(untrusted_text_is_escaped_for_each_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
