/* Builds the programs in programs/ in the test's directory, and judges their stacks. */
#pragma once

#include "harness/live.h"

/* What each of those programs touches in a function that a test looks for. */
#define TOUCHED (4 << 20)

static char *programs_directory;

/* Tests are started in the top directory of the sources, and then leave it. */
__attribute__((constructor)) static void find_programs(void)
{
	programs_directory = g_canonicalize_filename("tests/live/host/programs", NULL);
}

static inline const char *source(const char *name)
{
	return text("%s/%s", programs_directory, name);
}

/* All the anonymous memory that a recording saw being touched. */
static inline const char *touched_in(struct recording *recording)
{
	recording_finish(recording);
	return folded(recording, "--metric faulted --kind anon");
}

/* The ring holds all the stacks of one of these programs, however busy the machine is. */
static inline struct recording *record_command(const char *command)
{
	return record("--buffer 256M -- %s", command);
}

/* Waits until the trace shows that function. */
static inline void await_function(const struct recording *recording, const char *name)
{
	AWAIT((g_usleep(100 * G_TIME_SPAN_MILLISECOND),
	       strstr(child_stdout(run("%s report %s --metric faulted --format folded",
				       rssblame_path(), recording->trace)),
		      name)));
}

static inline const char *stacks_of(const char *command)
{
	return touched_in(record_command(command));
}

static inline int64_t bytes_matching(const char *lines, const char *glob)
{
	g_auto(GStrv) split = g_strsplit(lines, "\n", -1);
	int64_t bytes = 0;

	for (char **line = split; *line; line++)
		if (g_pattern_match_simple(glob, *line))
			bytes += folded_total(text("%s\n", *line));
	return bytes;
}

/* Stacks that reach their start and hold `frames`, which may have globs, touched that much. */
static inline void assert_whole_stacks(const char *lines, const char *frames, int64_t at_least)
{
	int64_t bytes = bytes_matching(lines, text("*;%s*", frames)) -
			bytes_matching(lines, text("*[truncated]*;%s*", frames));

	if (bytes < at_least)
		live_fail("%" PRId64 " bytes, not %" PRId64
			  ", in whole stacks through %s:\n%.8000s",
			  bytes, at_least, frames, lines);
}
