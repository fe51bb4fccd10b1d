/*
 * Stacks of other languages, and of the distribution's own programs. Every test that writes a
 * /tmp/perf-PID.map is here, as suites that run side by side have the same PIDs.
 */
#include "stack_checks.h"

static const char *report_of(struct recording *recording)
{
	return rssblame("report %s", recording->trace);
}

static const char *first_row(struct recording *recording)
{
	const char *row = strchr(strstr(report_of(recording), "SHARE"), '\n') + 1;

	return text("%.*s", (int)strcspn(row, "\n"), row);
}

static struct recording *recorded(const char *command)
{
	struct recording *recording = record_command(command);

	recording_finish(recording);
	return recording;
}

static void a_stripped_callback_is_not_blamed_on_its_library(G_GNUC_UNUSED void **state)
{
	write_file("loop.c", "void run_loop(void (*callback)(void)) { callback(); }\n");
	write_file("app.c", "#include <stdlib.h>\n#include <string.h>\n"
			    "void run_loop(void (*callback)(void));\n"
			    "void *xmalloc(size_t size) { return malloc(size); }\n"
			    "static void fill(void) { memset(xmalloc(32 << 20), 1, 32 << 20); }\n"
			    "int main(void) { run_loop(fill); }\n");
	output_of("gcc -shared -fPIC loop.c -o libloop.so");
	output_of("gcc -fno-builtin -s -rdynamic app.c ./libloop.so -o app");

	struct recording *recording = recorded("./app");

	assert_contains(first_row(recording), "%  app+0x");
	assert_contains(first_row(recording), " via xmalloc");
	assert_contains(report_of(recording), "Symbols are missing for");
}

static void a_java_row_names_the_users_method(G_GNUC_UNUSED void **state)
{
	write_file(
		"App.java",
		"public class App { static Object kept;\n"
		"  static void load() { kept = java.nio.ByteBuffer.allocateDirect(200 << 20); }\n"
		"  public static void main(String[] words) { load();\n"
		"    System.out.print(\"/tmp/perf-\" + ProcessHandle.current().pid() + \".map\");"
		"} }\n");
	output_of("javac App.java");

	struct recording *recording =
		recorded("java -Xcomp -XX:-Inline -XX:-MethodFlushing -XX:+PreserveFramePointer "
			 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit App");

	unlink(child_stdout(recording->recorder));
	assert_contains(first_row(recording),
			" App.load via java.nio.ByteBuffer.allocateDirect from App.main");
	assert_null(strstr(report_of(recording), "MethodFlushing prevents"));
	assert_contains(report_of(recorded("java App")), "-XX:+PreserveFramePointer");
}

/* Only `make test-long` installs a JDK. */
__attribute__((constructor)) static void register_java(void)
{
	if (long_run())
		live_register((struct CMUnitTest)LIVE_TEST(a_java_row_names_the_users_method));
}

static void cpp_names_are_plain(G_GNUC_UNUSED void **state)
{
	output_of("g++ -O2 -g %s -o cache", source("cache.cc"));

	const char *lines = stacks_of("./cache");

	assert_whole_stacks(lines, "main;store::Cache<char>::grow;std::vector<char, *>::resize;",
			    TOUCHED);
	assert_whole_stacks(lines,
			    "store::Cache<char>::grow;(anonymous namespace)::Local::helper;touch",
			    TOUCHED);
}

static void rust_names_are_plain(G_GNUC_UNUSED void **state)
{
	output_of("rustc -O -g %s", source("grow.rs"));
	assert_whole_stacks(stacks_of("./grow"), "grow::main;grow::store::grow;", TOUCHED);
}

static void go_is_named_even_when_stripped(G_GNUC_UNUSED void **state)
{
	static const char *const options[] = {"", "-ldflags='-s -w'", "-buildmode=pie -ldflags=-s"};

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		output_of("env GOCACHE=%s go build %s -o grow %s",
			  (char *)keep(g_canonicalize_filename("cache", NULL), g_free), options[i],
			  source("grow.go"));

		const char *lines = stacks_of("./grow");

		assert_whole_stacks(lines, "runtime.goexit;runtime.main;main.main;main.grow",
				    TOUCHED);
		assert_whole_stacks(lines, "runtime.goexit;*main.worker;main.grow", TOUCHED);
	}
}

static void javascript_functions_are_named(G_GNUC_UNUSED void **state)
{
	write_file("app.js", "const kept = [];\n"
			     "function hoard() { kept.push(Buffer.alloc(1 << 16, 1)); }\n"
			     "function serve() { for (let i = 0; i < 1000; i++) hoard(); }\n"
			     "serve();\n"
			     "process.stdout.write(`/tmp/perf-${process.pid}.map`);\n");

	struct recording *recording =
		record_command("node --perf-basic-prof --interpreted-frames-native-stack app.js");
	const char *lines = touched_in(recording);

	unlink(child_stdout(recording->recorder));
	assert_whole_stacks(lines, "node::Start;*;serve;hoard;", TOUCHED);
	assert_contains(first_row(recording), " hoard (app.js:2) ");
	assert_contains(report_of(recorded("node app.js")), "--perf-basic-prof");
}

static void a_reused_jit_address_has_the_name_of_its_time(G_GNUC_UNUSED void **state)
{
	output_of("gcc -O2 -g %s -o jit", source("jit.c"));

	struct recording *recording = record_command("./jit");
	const char *lines = touched_in(recording);

	unlink(child_stdout(recording->recorder));
	assert_whole_stacks(lines, "main;first_jitted;fill", TOUCHED);
	assert_whole_stacks(lines, "main;second_jitted;fill", TOUCHED);
}

static void a_fifo_as_perf_map(G_GNUC_UNUSED void **state)
{
	output_of("gcc -O2 -g %s -o jit", source("jit.c"));

	struct recording *recording = record_command("./jit fifo");
	const char *lines = touched_in(recording);

	unlink(child_stdout(recording->recorder));
	assert_whole_stacks(lines, "main;*;fill", 2 * TOUCHED);
	assert_null(strstr(lines, "jitted"));
}

static void assert_nearly_all_reach_the_entry(const char *command)
{
	const char *lines = stacks_of(command);

	assert_whole_stacks(lines, "__libc_start_main;", folded_total(lines) * 97 / 100);
}

static void python_reaches_its_entry(G_GNUC_UNUSED void **state)
{
	assert_nearly_all_reach_the_entry("/usr/bin/python3 -c 'import json; json.dumps({i: str(i) "
					  "for i in range(300000)})'");
}

static void sqlite_reaches_its_entry(G_GNUC_UNUSED void **state)
{
	assert_nearly_all_reach_the_entry(
		"sqlite3 :memory: 'CREATE TABLE t AS SELECT randomblob(200) b "
		"FROM generate_series(1, 100000); CREATE INDEX i ON t(b)'");
}

LIVE_MAIN(LIVE_TEST(a_stripped_callback_is_not_blamed_on_its_library),
	  LIVE_TEST(cpp_names_are_plain), LIVE_TEST(rust_names_are_plain),
	  LIVE_TEST(go_is_named_even_when_stripped), LIVE_TEST(javascript_functions_are_named),
	  LIVE_TEST(a_reused_jit_address_has_the_name_of_its_time), LIVE_TEST(a_fifo_as_perf_map),
	  LIVE_TEST(python_reaches_its_entry), LIVE_TEST(sqlite_reaches_its_entry))
