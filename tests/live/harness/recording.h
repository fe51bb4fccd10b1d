/* Records with the real program, and holds its reports against the kernel. */
#pragma once

#include "child.h"
#include "moment.h"

struct recording {
	const char *trace; /* the file's path */
	struct child *recorder;
	GPtrArray *moments; /* those that recording_finish() passed */
};

/* Starts `rssblame record -o TRACE ARGUMENTS`, and waits until it says that it is recording. */
struct recording *record(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The waiting alone, for a recorder that was started in another way. */
void await_recording(struct child *recorder);
/* Lets workloads through their holds until the recorder exits, which must be with status 0. */
void recording_finish(struct recording *recording);
/* Ends a recording with SIGINT, as a user would. The status must be 0. */
void recording_interrupt(struct recording *recording);
/* Records a scenario, with any arguments after its name, from start to end. */
struct recording *record_scenario(const char *workload, const char *scenario);
const struct moment *recording_moment(const struct recording *recording, const char *mark);

/* Waits until the file, still being written, has a mark. */
void recording_await_mark(const struct recording *recording, const char *mark);
/* Waits until the recorder has drained its ring, however full that was. */
void recording_catch_up(const struct recording *recording);
/* Gives the audit its second. The result has the claims of `held`, at a new mark. */
const struct moment *recording_settle(const struct recording *recording, const struct moment *held);

/* The output of `rssblame report TRACE --format folded OPTIONS`. */
const char *folded(const struct recording *recording, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same for the process and the mark of a moment. */
const char *folded_at(const struct recording *recording, const struct moment *moment,
		      const char *options);
/* The bytes of the lines that hold `frames`: one whole frame, or several in a row as "a;b". */
int64_t folded_through(const char *lines, const char *frames);
int64_t folded_total(const char *lines);

/* A number, or a boolean as 0 or 1, from `rssblame info --format json`. */
int64_t info_figure(const struct recording *recording, const char *key);

/* The report adds up to the kernel's RSS, in total and by kind. */
void assert_totals(const struct recording *recording, const struct moment *moment);
/* Each claimed frame has exactly the bytes that the kernel found in its ranges. */
void assert_claims(const struct recording *recording, const struct moment *moment);
/* Both, and no page is without an owner unless a claim says so. */
void assert_exact(const struct recording *recording, const struct moment *moment);
/* `maps` has the kernel's regions, with their modes and their RSS. */
void assert_regions(const struct recording *recording, const struct moment *moment);
/* The trace is complete, and nothing was lost. */
void assert_whole(const struct recording *recording);
/* assert_whole(), and assert_exact() for each moment, of which there must be one. */
void assert_recording_exact(const struct recording *recording);
/*
 * Finishes a recording. At a hold called "changed" the totals must be right, and the owners and
 * regions a second later; at any other hold, all of them.
 */
void assert_audited(struct recording *recording);
