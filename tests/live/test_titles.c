/* The titles that processes give themselves. */
#include <string.h>

#include "harness/live.h"

#define MASTER "app: master, with --token *** and more than its arguments had room for"

static const char *info_json(const struct recording *recording)
{
	return rssblame("info %s --format json", recording->trace);
}

static void assert_titles(struct recording *recording, struct child *holder)
{
	const char *json;

	release_hold();
	await_hold(holder, "titled");
	AWAIT(strstr(json = info_json(recording), MASTER) && strstr(json, "app: worker"));
	release_hold();
	recording_finish(recording);
	json = info_json(recording);
	assert_contains(json, "\"command\": \"titles serve\", \"title\": \"" MASTER "\"");
	assert_contains(json,
			"\"command\": \"titles serve\", \"title\": \"app: worker\\u001b[2J\"");
	assert_contains(rssblame("info %s", recording->trace), " app: worker [2J\n");
	assert_null(strstr(rssblame("history %s", recording->trace), "rename"));
}

TEST(a_launched_server_and_its_worker_have_titles)
{
	struct recording *recording = record("-- %s serve", workload_path("titles"));

	await_hold(recording->recorder, "untitled");
	assert_titles(recording, recording->recorder);
}

TEST(titles_that_come_after_an_attach)
{
	struct child *server = start("%s serve", workload_path("titles"));

	await_hold(server, "untitled");
	assert_titles(record("-p %d", child_pid(server)), server);
}

TEST(arguments_that_are_cut_up_make_no_title)
{
	/* The recording ends during the hold, and has a last look then. */
	struct recording *recording =
		record("-d 1s -- %s parse_in_place db://app:hunter2@host", workload_path("titles"));

	await_hold(recording->recorder, "parsed");
	AWAIT(info_figure(recording, "complete"));
	release_hold();
	assert_status(recording->recorder, 0);
	assert_contains(info_json(recording), "db://app:***@host");
	assert_null(strstr(info_json(recording), "\"title\""));
}

LIVE_MAIN()
