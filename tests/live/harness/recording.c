#include "live.h"

static bool has_begun(struct child *recorder)
{
	bool ended = child_has_ended(recorder);
	bool begun = strstr(child_stderr(recorder), "rssblame: recording") != NULL;

	if (ended && !begun)
		live_fail("the recorder did not start");
	return begun;
}

void await_recording(struct child *recorder)
{
	AWAIT(has_begun(recorder));
}

struct recording *record(const char *format, ...)
{
	static int serial;
	struct recording *recording = keep(g_new0(struct recording, 1), g_free);

	recording->trace = text("trace-%d.rssb", ++serial);
	recording->moments = keep(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	recording->recorder =
		start("%s record -o %s %s", rssblame_path(), recording->trace, FORMATTED(format));
	await_recording(recording->recorder);
	return recording;
}

void recording_finish(struct recording *recording)
{
	const struct moment *moment;

	while ((moment = next_hold(recording->recorder))) {
		g_ptr_array_add(recording->moments, (void *)moment);
		release_hold();
	}
	assert_status(recording->recorder, 0);
}

void recording_interrupt(struct recording *recording)
{
	kill(child_pid(recording->recorder), SIGINT);
	assert_status(recording->recorder, 0);
}

struct recording *record_scenario(const char *workload, const char *scenario)
{
	struct recording *recording = record("-- %s %s", workload_path(workload), scenario);

	recording_finish(recording);
	return recording;
}

const struct moment *recording_moment(const struct recording *recording, const char *mark)
{
	for (guint i = 0; i < recording->moments->len; i++) {
		const struct moment *moment = recording->moments->pdata[i];

		if (strcmp(moment->mark, mark) == 0)
			return moment;
	}
	live_fail("the workload never held at @%s", mark);
}

static bool has_mark(const struct recording *recording, const char *mark)
{
	g_usleep(100 * G_TIME_SPAN_MILLISECOND);
	return strstr(
		child_stdout(run("%s info %s --format json", rssblame_path(), recording->trace)),
		text("\"%s\"", mark));
}

void recording_await_mark(const struct recording *recording, const char *mark)
{
	AWAIT(has_mark(recording, mark));
}

void recording_catch_up(const struct recording *recording)
{
	static int serial;
	const char *mark = text("caught_up_%d", ++serial);

	/* A mark that meets a full ring is lost, so keep making them. */
	AWAIT((rssblame("mark %s", mark), has_mark(recording, mark)));
}

const struct moment *recording_settle(const struct recording *recording, const struct moment *held)
{
	struct moment *settled = keep(g_memdup2(held, sizeof(*held)), g_free);
	int64_t due = g_get_monotonic_time() + G_TIME_SPAN_SECOND;

	/* The promise is a second, but a busy machine may not let the recorder run in it. */
	recording_catch_up(recording);
	g_usleep(MAX(due - g_get_monotonic_time(), G_TIME_SPAN_SECOND / 2));
	settled->mark = text("%s_%d_settled", held->mark, held->pid);
	settled->title = text("%s, a second later", held->title);
	rssblame("mark %s", settled->mark);
	/* On a busy machine the recorder may lag, and it must see the process as it is now. */
	recording_await_mark(recording, settled->mark);
	return settled;
}

const char *folded(const struct recording *recording, const char *format, ...)
{
	return rssblame("report %s --format folded %s", recording->trace, FORMATTED(format));
}

const char *folded_at(const struct recording *recording, const struct moment *moment,
		      const char *options)
{
	return folded(recording, "--pid %d --at @%s %s", moment->pid, moment->mark, options);
}

static int64_t sum_lines(const char *lines, const char *needle)
{
	int64_t total = 0;

	for (const char *line = lines, *end; (end = strchr(line, '\n')); line = end + 1) {
		const char *space = memrchr(line, ' ', end - line);
		g_autofree char *stack = NULL;
		int64_t bytes = space ? g_ascii_strtoll(space, NULL, 10) : 0;

		if (bytes <= 0)
			live_fail("a folded line without bytes: %.*s", (int)(end - line), line);
		stack = g_strdup_printf(";%.*s;", (int)(space - line), line);
		if (strstr(stack, needle))
			total += bytes;
	}
	return total;
}

int64_t folded_through(const char *lines, const char *frames)
{
	return sum_lines(lines, text(";%s;", frames));
}

int64_t folded_total(const char *lines)
{
	return sum_lines(lines, "");
}

static int64_t json_figure(const char *json, const char *key)
{
	const char *label = text("\"%s\":", key), *value;

	assert_contains(json, label);
	value = strstr(json, label) + strlen(label);
	value += strspn(value, " ");
	return g_str_has_prefix(value, "true") ? 1 : g_ascii_strtoll(value, NULL, 10);
}

int64_t info_figure(const struct recording *recording, const char *key)
{
	return json_figure(rssblame("info %s --format json", recording->trace), key);
}

static void check_totals(const struct recording *recording, const struct moment *moment,
			 const char *owners)
{
	assert_bytes(text("anonymous RSS at %s", moment->title),
		     folded_total(folded_at(recording, moment, "--kind anon")),
		     moment->kernel.anon);
	assert_bytes(text("shared memory at %s", moment->title),
		     folded_total(folded_at(recording, moment, "--kind shmem")),
		     moment->kernel.shmem);
	assert_bytes(text("RSS at %s", moment->title), folded_total(owners),
		     moment->kernel.resident);
}

static void check_claims(const struct recording *recording, const struct moment *moment,
			 const char *owners)
{
	for (guint i = 0; i < moment->claims->len; i++) {
		const struct claim *claim = &g_array_index(moment->claims, struct claim, i);
		bool by_map = claim->type == NOTE_MAPPER;
		const char *lines = by_map ? folded_at(recording, moment, "--by map") : owners;
		const char *what = text("%s by %s at %s", claim->frame, by_map ? "map" : "touch",
					moment->title);

		if (claim->claimed && !claim->resident)
			live_fail("%s: the kernel has no page in the claimed ranges", what);
		assert_bytes(what, folded_through(lines, claim->frame), claim->resident);
	}
}

static bool is_claimed(const struct moment *moment, const char *frame)
{
	for (guint i = 0; i < moment->claims->len; i++)
		if (strcmp(g_array_index(moment->claims, struct claim, i).frame, frame) == 0)
			return true;
	return false;
}

void assert_totals(const struct recording *recording, const struct moment *moment)
{
	check_totals(recording, moment, folded_at(recording, moment, ""));
}

void assert_claims(const struct recording *recording, const struct moment *moment)
{
	check_claims(recording, moment, folded_at(recording, moment, ""));
}

void assert_exact(const struct recording *recording, const struct moment *moment)
{
	static const char *const ownerless[] = {"[unattributed]", "[stack lost]", "[kernel]"};
	const char *owners = folded_at(recording, moment, "");

	check_totals(recording, moment, owners);
	check_claims(recording, moment, owners);
	for (size_t i = 0; i < G_N_ELEMENTS(ownerless); i++)
		if (!is_claimed(moment, ownerless[i]))
			assert_bytes(text("%s at %s", ownerless[i], moment->title),
				     folded_through(owners, ownerless[i]), 0);
}

void assert_whole(const struct recording *recording)
{
	const char *info = rssblame("info %s --format json", recording->trace);

	if (!json_figure(info, "complete") || json_figure(info, "lost_events") ||
	    json_figure(info, "lost_stacks"))
		live_fail("the trace is not whole:\n%.2000s", info);
}

void assert_recording_exact(const struct recording *recording)
{
	assert_whole(recording);
	assert_true(recording->moments->len > 0);
	for (guint i = 0; i < recording->moments->len; i++)
		assert_exact(recording, recording->moments->pdata[i]);
}

void assert_audited(struct recording *recording)
{
	g_autoptr(GPtrArray) changes = g_ptr_array_new();
	const struct moment *moment;

	while ((moment = next_hold(recording->recorder))) {
		if (strcmp(moment->mark, "changed") == 0) {
			g_ptr_array_add(changes, (void *)moment);
			moment = recording_settle(recording, moment);
		}
		g_ptr_array_add(recording->moments, (void *)moment);
		release_hold();
	}
	assert_status(recording->recorder, 0);
	assert_true(changes->len > 0);
	for (guint i = 0; i < changes->len; i++)
		assert_totals(recording, changes->pdata[i]);
	assert_recording_exact(recording);
	for (guint i = 0; i < recording->moments->len; i++)
		assert_regions(recording, recording->moments->pdata[i]);
}
