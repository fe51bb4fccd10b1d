/* A real service: attached to under load, and forking to save. */
#include "harness/live.h"

#define SOCKET "redis.sock"
#define LOAD "redis-benchmark -s " SOCKET " -q -t set -r 20000 -d 500 -c 4 -P 16"

static const char *ask(const char *command)
{
	return child_stdout(run("redis-cli -s " SOCKET " %s", command));
}

static int64_t statistic(const char *name)
{
	const char *line = strstr(ask("info all"), text("\n%s:", name));

	assert_non_null(line);
	return g_ascii_strtoll(strchr(line, ':') + 1, NULL, 10);
}

static void await_commands(int64_t count)
{
	int64_t goal = statistic("total_commands_processed") + count;

	AWAIT(statistic("total_commands_processed") >= goal);
}

static pid_t start_server(void)
{
	struct child *server;

	/* Debian's redis-server is such a link, in a package that would also start a service. */
	assert_return_code(
		symlink(keep(g_find_program_in_path("redis-check-rdb"), g_free), "redis-server"),
		errno);
	/* The delay, a second for each key, keeps the saving child alive. */
	server = start("./redis-server --port 0 --unixsocket " SOCKET
		       " --save '' --rdb-key-save-delay 1000000");
	AWAIT(strstr(ask("ping"), "PONG"));
	return child_pid(server);
}

TEST(redis_and_its_saving_child_match_the_kernel)
{
	pid_t server = start_server(), saver;
	const struct moment *parent, *child;
	struct recording *recording;

	start(LOAD " -l");
	await_commands(3000);
	recording = record("-p %d", server);
	assert_contains(ask("bgsave"), "started");
	saver = kernel_children(server)[0];
	assert_int_not_equal(saver, 0);
	await_commands(10000);

	freeze(server);
	freeze(saver);
	parent = mark_moment(server, "parent");
	child = mark_moment(saver, "child");
	recording_interrupt(recording);
	assert_whole(recording);
	assert_totals(recording, parent);
	assert_totals(recording, child);
	assert_true(folded_through(folded(recording, "--pid %d --metric copied", server),
				   "processCommand") > 0);
}

LIVE_MAIN()
