/* Stacks of C programs are whole and named, however they were built and whatever becomes of them.
 */
#include "stack_checks.h"

#define CC "gcc -O2 -g -fno-optimize-sibling-calls"

static void assert_all_frames(const char *compiler)
{
	static const char *const chains[] = {
		"main;through_libc",
		"main;with_alloca;fill;touch",
		"main;realigned;fill",
		"main;on_own_stack;signal_self;*;handler;fill",
		"main;on_alternate_stack;signal_self;*;handler;fill",
		"main;in_syscall",
		"main;in_child;fill",
		"in_thread;fill",
		"before_main;fill",
		"after_main;fill",
	};
	GString *deep = g_string_new("main");

	output_of("%s -O2 -g -fno-optimize-sibling-calls -pthread %s -o frames", compiler,
		  source("frames.c"));

	struct recording *recording = record_command("./frames");

	/* Names must come while the process is still running. */
	await_function(recording, "in_thread");
	write_file("go", "");

	const char *lines = touched_in(recording);

	for (size_t i = 0; i < G_N_ELEMENTS(chains); i++)
		assert_whole_stacks(lines, chains[i], TOUCHED);
	for (int i = 0; i < 200; i++)
		g_string_append(deep, ";recurse");
	assert_whole_stacks(
		lines, text("%s;fill", (char *)keep(g_string_free(deep, false), g_free)), TOUCHED);
	assert_bytes("truncated stacks", folded_through(lines, "[truncated]"), 0);
}

#define BUILT_WITH(name, compiler)                                                                 \
	static void name(G_GNUC_UNUSED void **state)                                               \
	{                                                                                          \
		assert_all_frames(compiler);                                                       \
	}
BUILT_WITH(frames_from_gcc, "gcc")
BUILT_WITH(frames_without_pie, "gcc -no-pie -flto")
BUILT_WITH(frames_in_a_static_program, "gcc -static")
BUILT_WITH(frames_in_a_32_bit_program, "gcc -m32")
BUILT_WITH(frames_from_clang_and_lld, "clang -fuse-ld=lld")
BUILT_WITH(frames_by_frame_pointer, "gcc -fno-asynchronous-unwind-tables -fno-omit-frame-pointer")
BUILT_WITH(frames_in_debug_frame, "gcc -m32 -fno-asynchronous-unwind-tables -gz")
BUILT_WITH(frames_on_musl, "musl-gcc")

static void frames_without_any_rules(G_GNUC_UNUSED void **state)
{
	write_file("script", "SECTIONS { /DISCARD/ : { *(.debug_frame) } } INSERT AFTER .text;");
	assert_all_frames("gcc -fno-asynchronous-unwind-tables -T script");
}

static void callers_of_musl(G_GNUC_UNUSED void **state)
{
	static const char *const links[] = {"", "-static"};
	static const char *const chains[] = {
		"main;by_memcpy;memcpy", "main;by_calloc;",	    "main;by_realloc;",
		"main;by_stdio;",	 "main;by_qsort;*;compare", "in_thread;by_memcpy;memcpy",
		"main;exit;*at_end",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
		output_of("musl-" CC " -fno-builtin %s %s -o paths", links[i],
			  source("musl_paths.c"));

		const char *lines = stacks_of("./paths");

		for (size_t j = 0; j < G_N_ELEMENTS(chains); j++)
			assert_whole_stacks(lines, chains[j], TOUCHED - PAGE);
		assert_bytes("truncated stacks", folded_through(lines, "[truncated]"), 0);
	}
}

static void a_coroutine_is_whole_from_its_own_start(G_GNUC_UNUSED void **state)
{
	output_of(CC " %s -o coroutine", source("coroutine.c"));

	const char *lines = stacks_of("./coroutine");

	assert_bytes("the coroutine", folded_through(lines, "resumed;fill;touch"), TOUCHED);
	assert_bytes("truncated stacks", folded_through(lines, "[truncated]"), 0);
}

static void build_plugin(const char *name, const char *options)
{
	output_of(CC " -DNAME=%s_fill %s %s -o %s", name, options, source("plugin.c"), name);
}

static void an_address_reused_after_dlclose(G_GNUC_UNUSED void **state)
{
	build_plugin("one", "-shared -fPIC");
	build_plugin("two", "-shared -fPIC");
	output_of(CC " %s -o loader", source("loader.c"));

	struct recording *recording = record_command("./loader ./one ./two ./one");
	const char *lines = touched_in(recording);
	g_auto(GStrv) addresses = g_strsplit(child_stdout(recording->recorder), "\n", -1);

	assert_string_equal(addresses[0], addresses[1]);
	assert_bytes("one", folded_through(lines, "main;run;one_fill;touch"), 2 * TOUCHED);
	assert_bytes("two", folded_through(lines, "main;run;two_fill;touch"), TOUCHED);
}

static void files_deleted_before_attaching(G_GNUC_UNUSED void **state)
{
	build_plugin("gone", "-shared -fPIC");
	output_of(CC " %s -o loader", source("loader.c"));

	struct child *loader = start("./loader -./gone");

	AWAIT(access("loader", F_OK) != 0);

	struct recording *recording = record("-p %d", child_pid(loader));

	write_file("go", "");
	assert_whole_stacks(touched_in(recording), "main;run;gone_fill", TOUCHED);
}

static void processes_that_live_for_a_millisecond(G_GNUC_UNUSED void **state)
{
	build_plugin("brief", "-DENTRY=main");
	assert_whole_stacks(stacks_of("sh -c 'for i in $(seq 20); do cp brief $i; ./$i; done'"),
			    "main;brief_fill", 20 * TOUCHED);
}

static void strip_into(const char *program, const char *debug_file)
{
	output_of("objcopy --only-keep-debug %s %s", program, debug_file);
	output_of("objcopy --strip-all --add-gnu-debuglink=%s %s", debug_file, program);
}

static void a_debug_file_by_debuglink(G_GNUC_UNUSED void **state)
{
	build_plugin("split", "-DENTRY=main");
	strip_into("split", "split.debug");
	assert_whole_stacks(stacks_of("./split"), "main;split_fill;touch", TOUCHED);
	unlink("split.debug");
	assert_whole_stacks(stacks_of("./split"), "split+0x*;split+0x", TOUCHED);
}

static void a_debug_file_is_fetched_only_on_request(G_GNUC_UNUSED void **state)
{
	build_plugin("remote", "-DENTRY=main -Wl,--build-id=0xfeedface");
	output_of("mkdir server");
	strip_into("remote", "server/feedface");
	write_file("debuginfod-find", "#!/bin/sh\necho \"server/$2\" | /usr/bin/tee -a asked\n");
	output_of("chmod +x debuginfod-find");
	output_of("env PATH=. %s record -o trace -- ./remote", rssblame_path());
	assert_int_not_equal(access("asked", F_OK), 0);
	output_of("env PATH=. %s record -o trace --debuginfod -- ./remote", rssblame_path());
	assert_whole_stacks(rssblame("report trace --format folded"), "main;remote_fill;touch",
			    TOUCHED);
}

static void a_debug_file_by_build_id_under_another_root(G_GNUC_UNUSED void **state)
{
	build_plugin("inside", "-DENTRY=main -static -Wl,--build-id=0x0123456789abcdef");
	output_of("mkdir -p root/usr/lib/debug/.build-id/01");
	strip_into("inside", "root/usr/lib/debug/.build-id/01/23456789abcdef.debug");
	output_of("mv inside root");
	output_of(CC " -static %s -o root/linger", source("linger.c"));

	/* The recorder finds the program gone. Its parent keeps the root alive, as an init does. */
	struct recording *recording = record_command("unshare --mount --root=root /linger /inside");

	await_function(recording, "inside_fill");
	write_file("root/go", "");
	assert_whole_stacks(touched_in(recording), "main;inside_fill;touch", TOUCHED);
}

static void a_stack_seen_before_its_code_is_unwound_again(G_GNUC_UNUSED void **state)
{
	struct child *service = start("%s maze", workload_path("service"));
	struct recording *recording;

	await_hold(service, "idle");
	release_hold();
	recording = record("-p %d", child_pid(service));
	recording_catch_up(recording);
	kill(child_pid(service), SIGUSR1);
	recording_finish(recording);
	assert_whole_stacks(
		folded_at(recording, recording_moment(recording, "done"), "--kind anon"),
		"main;*;late_writer", PAGE);
}

LIVE_MAIN(LIVE_TEST(frames_from_gcc), LIVE_TEST(frames_without_pie),
	  LIVE_TEST(frames_in_a_static_program), LIVE_TEST(frames_in_a_32_bit_program),
	  LIVE_TEST(frames_from_clang_and_lld), LIVE_TEST(frames_by_frame_pointer),
	  LIVE_TEST(frames_without_any_rules), LIVE_TEST(frames_in_debug_frame),
	  LIVE_TEST(frames_on_musl), LIVE_TEST(callers_of_musl),
	  LIVE_TEST(a_coroutine_is_whole_from_its_own_start),
	  LIVE_TEST(an_address_reused_after_dlclose), LIVE_TEST(files_deleted_before_attaching),
	  LIVE_TEST(processes_that_live_for_a_millisecond), LIVE_TEST(a_debug_file_by_debuglink),
	  LIVE_TEST(a_stack_seen_before_its_code_is_unwound_again),
	  LIVE_TEST(a_debug_file_is_fetched_only_on_request),
	  LIVE_TEST(a_debug_file_by_build_id_under_another_root))
