#include "report/page/stops.h"

#include "report/replay/teardown.h"
#include "report/text/escape.h"

/* A TIME given as an offset has a later time than the change before it. */
static int compare_instants(struct instant a, struct instant b)
{
	if (a.position != b.position)
		return a.position < b.position ? -1 : 1;
	return (a.time > b.time) - (a.time < b.time);
}

static struct instant instant_of(const GArray *stops, uint32_t index)
{
	return g_array_index(stops, struct stop, index).at;
}

uint32_t stops_first_from(const GArray *stops, struct instant instant)
{
	uint32_t index = 0;

	while (index + 1 < stops->len && compare_instants(instant_of(stops, index), instant) < 0)
		index++;
	return index;
}

static void clear_moment(void *moment)
{
	g_free(((struct moment *)moment)->name);
}

static int earlier_first(const void *one, const void *other)
{
	return compare_instants(((const struct moment *)one)->at,
				((const struct moment *)other)->at);
}

static void add_moment(GArray *moments, struct instant at, enum moment_type type, const char *name,
		       int process)
{
	struct moment moment = {at, type, name ? plain_text(name) : NULL, process};

	g_array_append_val(moments, moment);
}

static bool add_named(GArray *moments, const struct report *report, const char *name,
		      GError **error)
{
	struct time_spec spec;
	struct instant at;

	if (!time_parse(name, &spec, error) ||
	    !time_resolve(report->trace, report->selection, &spec, spec.kind, &at, error))
		return false;
	add_moment(moments, at, MOMENT_REQUIRED, name, -1);
	return true;
}

static bool add_oom(GArray *moments, const struct report *report, const struct roster *roster,
		    GError **error)
{
	g_autoptr(GPtrArray) kills = selection_events(report->selection, CHANGE_OOM);
	const struct trace_event *kill = kills->len ? kills->pdata[0] : NULL;

	if (!kill)
		return true;
	if (!add_named(moments, report, "oom", error))
		return false;
	add_moment(moments, g_array_index(moments, struct moment, moments->len - 1).at,
		   MOMENT_OF_PROCESS, "oom", (int)roster_index(roster, kill->identity->process));
	return true;
}

static void add_marks(GArray *moments, const struct report *report)
{
	g_autoptr(GArray) marks = time_marks(report->trace, report->selection);
	const struct result *result = report->result;

	for (guint i = 0; i < marks->len; i++) {
		const struct named_mark *mark = &g_array_index(marks, struct named_mark, i);
		struct instant at = mark->event->at;

		if (i % ((marks->len - 1) / MOST_MARKS + 1) == 0 ||
		    !compare_instants(at, result->from) || !compare_instants(at, result->to))
			add_moment(moments, at, MOMENT_MARK, mark->reference, -1);
	}
}

static bool add_processes(GArray *moments, const struct report *report, const struct roster *roster,
			  GError **error)
{
	g_autoptr(GArray) ends = teardown_find_each(report->trace, report->selection, error);

	for (int i = 0; ends && i < (int)MIN(roster->listed->len, MOST_PROCESSES); i++) {
		const struct listed_process *entry =
			&g_array_index(roster->listed, struct listed_process, i);

		if (entry->peak >= 0)
			add_moment(moments, entry->peak_at, MOMENT_OF_PROCESS, "peak", i);
		for (guint k = 0; k < ends->len; k++) {
			const struct program_end *end = &g_array_index(ends, struct program_end, k);

			if (end->identity == entry->last)
				add_moment(moments, end->at, MOMENT_OF_PROCESS, "end", i);
		}
		add_moment(moments, entry->last->last, MOMENT_OF_PROCESS, "exit", i);
	}
	return ends;
}

struct instant moments_end(const GArray *moments)
{
	const struct moment *moment = &g_array_index(moments, struct moment, 0);

	while (moment->process >= 0 || g_strcmp0(moment->name, "end"))
		moment++;
	return moment->at;
}

GArray *moments_create(const struct report *report, const struct roster *roster, GError **error)
{
	g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(struct moment));

	g_array_set_clear_func(moments, clear_moment);
	/* Of several names for one stop, the page shows the first. */
	if (!add_oom(moments, report, roster, error))
		return NULL;
	add_marks(moments, report);
	if (!add_named(moments, report, "peak", error) ||
	    !add_named(moments, report, "end", error) ||
	    !add_named(moments, report, "exit", error) ||
	    !add_named(moments, report, "start", error))
		return NULL;
	add_moment(moments, report->result->from, MOMENT_REQUIRED, NULL, -1);
	add_moment(moments, report->result->to, MOMENT_REQUIRED, NULL, -1);
	if (!add_processes(moments, report, roster, error))
		return NULL;
	g_array_sort(moments, earlier_first);
	return g_steal_pointer(&moments);
}

uint32_t stops_write(const GArray *stops, const GArray *moments, struct json *json)
{
	uint32_t marks = 0;

	json_begin_array(json, "stops");
	for (guint i = 0; i < stops->len; i++) {
		const struct stop *stop = &g_array_index(stops, struct stop, i);

		json_begin_object(json, NULL);
		json_int(json, "time", stop->at.time);
		json_int(json, "bytes", stop->rss);
		json_int(json, "highest", stop->highest);
		json_bool(json, "guessed", stop->guessed);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "moments");
	for (guint i = 0; i < moments->len; i++) {
		const struct moment *moment = &g_array_index(moments, struct moment, i);
		uint32_t stop = stops_first_from(stops, moment->at);

		if (!moment->name || compare_instants(instant_of(stops, stop), moment->at))
			continue;
		json_begin_object(json, NULL);
		json_string(json, "name", moment->name);
		json_int(json, "stop", stop);
		json_bool(json, "mark", moment->type == MOMENT_MARK);
		json_int(json, "process", moment->process);
		json_end_object(json);
		marks += moment->type == MOMENT_MARK;
	}
	json_end_array(json);
	return marks;
}
