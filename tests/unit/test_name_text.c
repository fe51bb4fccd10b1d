/* Shortened names, and the remarks on the names in the leading rows. */
#include "query/stacks/short_name.h"
#include "report/name_text.h"
#include "report_fixture.h"

TEST(long_template_arguments_are_left_out)
{
	static const char *const names[][2] = {
		{"Cache<std::pair<int, std::vector<char> > >::put", "Cache<...>::put"},
		{"Pool<int>::get<std::basic_string<char> >", "Pool<int>::get<...>"},
		{"db::(anonymous namespace)::load", "db::load"},
		{"operator<< <char, std::char_traits<char> >", NULL},
		{"Key<std::basic_string<char> >::operator<", "Key<...>::operator<"},
		{"<app::store::Row as core::clone::Clone>::clone", NULL},
		{"app::run<fn(u8) -> app::store::Row>::{closure#0}", "app::run<...>::{closure#0}"},
		{"Cut<std::pair<int, std::vec", "Cut<...>"},
		{"void app.store.Row.<init>(int, java.lang.String)", "app.store.Row.<init>"},
		{"Sum<unsigned int>::operator()", NULL},
		{"get size", NULL},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *name = short_name(names[i][0]);

		assert_string_equal(name, names[i][1] ?: names[i][0]);
	}
}

#define PUT "Cache<std::basic_string<char> >::put"

TEST(only_people_get_shortened_names)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_fill(builder, "run<std::vector<long int> >;" PUT, 0, 100);
	assert_report_has(builder, "", "  Cache<...>::put (app.c:7) from run<...>\n");
	assert_report_has(builder, "--format folded", ";" PUT " ");
	assert_report_has(builder, "--format json", "Cache\\u003cstd::basic_string");
}

/* "module!function", root first. The module is "" for JIT code, and "?" ends one without an ID. */
static uint32_t stack_of(struct builder *builder, const char *text)
{
	g_auto(GStrv) frames = g_strsplit(text, ";", -1);
	struct trace_stack node = {0};

	for (char **frame = frames; *frame; frame++) {
		g_auto(GStrv) words = g_strsplit_set(*frame, "?!", -1);
		struct trace_module module = {words[0], .build_id = words[2] ? "" : "abcd"};
		struct trace_line line = {words[2] ?: words[1], "", 0};

		node.location = trace_write_location(
			builder->writer,
			*module.path ? trace_write_module(builder->writer, &module) : 0, 0x10);
		trace_write_lines(builder->writer, node.location, &line, 1);
		node.parent = trace_write_stack(builder->writer, &node);
	}
	return node.parent;
}

/* Of the stacks between spaces, a sentence a line. */
static char *remarks_on(const char *text)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(GStrv) texts = g_strsplit(text, " ", -1);
	g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (char **each = texts; *each; each++)
		g_array_append_vals(stacks, &(uint32_t){stack_of(builder, *each)}, 1);

	g_autoptr(Trace) trace = builder_open(builder);
	g_autoptr(CallSites) sites = call_sites_create(trace);

	for (guint i = 0; i < stacks->len; i++)
		call_sites_add_pages(sites, &(struct holding){.bytes = PAGE_BYTES,
							      .owner.stack = g_array_index(
								      stacks, uint32_t, i)});

	const GPtrArray *largest = call_sites_largest(sites, G_MAXUINT);
	g_autoptr(GPtrArray) remarks = name_remarks(trace, largest);

	g_ptr_array_add(remarks, NULL);
	return g_strjoinv("\n", (char **)remarks->pdata);
}

/* With a NULL `part`, there is none. */
static void assert_one_remark(const char *stacks, const char *part)
{
	g_autofree char *remarks = remarks_on(stacks);

	if (part)
		assert_has(remarks, part);
	else
		assert_string_equal(remarks, "");
	assert_lacks(remarks, "\n");
}

TEST(good_names_need_no_remark)
{
	assert_one_remark("/srv/app!main;/srv/app!load;/lib/libc.so.6!", NULL);
	assert_one_remark("/srv/app!;/lib/libz.so.1!deflateInit", NULL);
	assert_one_remark("/lib/ld-linux-x86-64.so.2!;/lib/ld-linux-x86-64.so.2!", NULL);
}

TEST(a_stripped_file_is_named_with_its_remedy)
{
	assert_one_remark(
		"/usr/bin/memcached! /lib/libx.so!put;/lib/libx.so!",
		"Symbols are missing for /usr/bin/memcached and /lib/libx.so. Install the "
		"distribution's debug package (-dbgsym or -debuginfo) and run `rssblame "
		"symbolize /proc/self/fd/");
	assert_one_remark("/usr/local/bin/app!", " --debug-dir DIR`.");
	assert_one_remark("/usr/bin/app?!", "/usr/bin/app, and so is a build ID");
	assert_one_remark("/a! /b! /c! /d! /e!", "for /a, /b, /c and 2 more. ");
	assert_one_remark("/srv/\033[2J\n!", "for /srv/ [2J . ");
}

#define NODE "/usr/bin/node!node::Start;"
#define TRAMPOLINE "/usr/bin/node!Builtins_InterpreterEntryTrampoline"
#define JVM "/jdk/libjvm.so!JavaCalls::call_helper;"

TEST(an_engine_without_its_flags_is_told_them)
{
	assert_one_remark(NODE TRAMPOLINE " " NODE "!",
			  "node with --perf-basic-prof --interpreted-");
	assert_one_remark(NODE "!serve;" TRAMPOLINE, "--interpreted-frames-native-stack too");
	assert_one_remark(NODE TRAMPOLINE ";!serve;/usr/bin/node!Fill", NULL);
	assert_one_remark(JVM "/jdk/libjvm.so!fill !", "java with -XX:+PreserveFramePointer");
	assert_one_remark(JVM "!App.main();!Interpreter", "-Xcomp");
	assert_one_remark(JVM "!Interpreter;!App.load()", "can show under another's name");
	assert_one_remark("/srv/app!main;/srv/app!run /lib/libc.so.6!start_thread;!",
			  "/tmp/perf-PID.map");
}

TEST(an_interpreters_row_is_not_the_scripts)
{
	assert_one_remark("/lib/libruby-3.1.so.3.1!rb_str_plus /lib/libruby-3.1.so.3.1!",
			  "A row in libruby-3.1.so.3.1 names the Ruby interpreter's code, not the "
			  "script's.");
	assert_one_remark("/usr/bin/python3.12!PyList_Append", "did not read its frames");
	assert_one_remark("!py::load;/usr/bin/python3.12!", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_template_arguments_are_left_out),
		cmocka_unit_test(only_people_get_shortened_names),
		cmocka_unit_test(good_names_need_no_remark),
		cmocka_unit_test(a_stripped_file_is_named_with_its_remedy),
		cmocka_unit_test(an_engine_without_its_flags_is_told_them),
		cmocka_unit_test(an_interpreters_row_is_not_the_scripts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
