/*
 * Go's stacks are named, and followed across its switches. `make test-long` also tries other ways
 * to link, and each go command in $GO, which spaces divide.
 */
#include "stack_checks.h"

#define INTO_C "runtime.cgocall;runtime.asmcgocall;"
#define INTO_GO "calledBack;crosscall2;runtime.cgocallback;*;main.calledBack;"
#define ROUND_TRIP "main._Cfunc_call_back;" INTO_C "call_back;" INTO_GO

static void build(const char *go, const char *options, const char *output)
{
	const char *here = keep(g_get_current_dir(), g_free);

	output_of("env -C %s GOCACHE=%s/cache CGO_ENABLED=1 CC=gcc %s build -buildvcs=false %s "
		  "-o %s/%s .",
		  source("go"), here, go, options, here, output);
}

static void assert_callers_of_c(const char *lines)
{
	const char *first = "main.main;main.loadFirst;main._Cfunc_fill_in_c;" INTO_C;
	const char *second = "main.main.func1;main.loadSecond;main._Cfunc_fill_in_c;" INTO_C;

	assert_whole_stacks(lines, first, 3 * TOUCHED);
	assert_whole_stacks(lines, second, 3 * TOUCHED);
	assert_whole_stacks(lines, "main.main;main.holdBlocks;main._Cfunc_hold_in_c;" INTO_C,
			    4 * TOUCHED);
}

static void assert_runtime_work(const char *lines)
{
	assert_whole_stacks(lines, "main.leakGoroutines;runtime.newproc;runtime.systemstack;",
			    2 * TOUCHED);
	assert_whole_stacks(lines, "main.growStacks.func1;*main.recurse;runtime.morestack;",
			    TOUCHED / 2);
	assert_in_range(folded_through(lines, "[truncated]"), 0, folded_total(lines) / 200);
}

/* Huge pages would blur the figures. */
static struct recording *record_switches(const char *program)
{
	return record_command(text("env GODEBUG=disablethp=1 ./%s", program));
}

static void assert_switches_are_followed(const char *go)
{
	const char *nested = "main.main;main.viaCallback;" ROUND_TRIP ROUND_TRIP ROUND_TRIP;

	build(go, "", "switches");

	struct recording *recording = record_switches("switches");
	const char *lines = touched_in(recording);

	assert_callers_of_c(lines);
	assert_runtime_work(lines);
	assert_whole_stacks(lines, text("%smain.fillTable", nested), TOUCHED / 2);
	assert_whole_stacks(lines, text("%smain._Cfunc_fill_in_c;" INTO_C "fill_in_c", nested),
			    TOUCHED);
	assert_whole_stacks(lines, "in_c_thread;" INTO_GO "main._Cfunc_fill_in_c;" INTO_C, TOUCHED);
	assert_whole_stacks(folded(recording, "--metric live --at exit"),
			    "main.holdBlocks;main._Cfunc_hold_in_c;" INTO_C "hold_in_c",
			    2 * TOUCHED);

	struct child *program = start("./switches wait");

	AWAIT(access("ready", F_OK) == 0);
	recording = record("--buffer 256M -p %d", child_pid(program));
	write_file("go", "");
	assert_callers_of_c(touched_in(recording));
	output_of("rm ready go");
}

static void assert_named(const char *program)
{
	const char *lines = touched_in(record_switches(program));

	assert_callers_of_c(lines);
	assert_runtime_work(lines);
}

static void assert_any_link_is_named(const char *go)
{
	build(go, "-ldflags='-s -w'", "stripped");
	assert_named("stripped");
	build(go, "-buildmode=pie -ldflags='-s -w -extldflags=-fuse-ld=lld'", "by_lld");
	assert_named("by_lld");
	build(go, "-buildmode=c-shared -ldflags='-s -w'", "libswitches.so");
	write_file("host.c", "void runAll(void);\nint main(void) { runAll(); }\n");
	output_of("gcc host.c ./libswitches.so -o host");
	assert_named("host");
}

/* Without cgo the runtime makes its own threads, and keeps their stacks in its heap. */
static void assert_pure_go_is_followed(const char *go)
{
	write_file("leak.go", "package main\n"
			      "func leak(done chan bool) {\n"
			      "  for i := 0; i < 20000; i++ { go func() { select {} }() }\n"
			      "  done <- true\n}\n"
			      "func main() { done := make(chan bool); go leak(done); <-done }\n");
	output_of("env GOCACHE=%s/cache CGO_ENABLED=0 %s build -ldflags=-s leak.go",
		  (char *)keep(g_get_current_dir(), g_free), go);

	const char *lines = touched_in(record_switches("leak"));

	assert_whole_stacks(lines, "main.leak;runtime.newproc;runtime.systemstack;", 2 * TOUCHED);
	assert_in_range(folded_through(lines, "[truncated]"), 0, folded_total(lines) / 200);
}

static void assert_go(const char *go)
{
	assert_pure_go_is_followed(go);
	assert_switches_are_followed(go);
	build(go, "-buildmode=pie -ldflags='-s -w'", "pie");
	assert_named("pie");
	if (long_run())
		assert_any_link_is_named(go);
}

TEST(the_distributions_go)
{
	assert_go("go");
}

static void other_versions_of_go(G_GNUC_UNUSED void **state)
{
	g_auto(GStrv) commands = g_strsplit(g_getenv("GO"), " ", -1);

	for (char **go = commands; *go; go++)
		assert_go(*go);
}

__attribute__((constructor)) static void register_others(void)
{
	if (long_run() && g_getenv("GO"))
		live_register((struct CMUnitTest)LIVE_TEST(other_versions_of_go));
}

LIVE_MAIN()
