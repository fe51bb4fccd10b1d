#include "query/replay/instant.h"

#include <string.h>

#include "rssblame.h"
#include "text/error.h"
#include "text/units.h"

const char *const time_words[] = {
	[TIME_START] = "start", [TIME_END] = "end", [TIME_EXIT] = "exit",
	[TIME_PEAK] = "peak",	[TIME_OOM] = "oom", [TIME_MAPPED_PEAK] = "virtual peak",
};

bool time_parse(const char *text, struct time_spec *spec, GError **error)
{
	g_autofree char *word = g_strstrip(g_strdup(text));

	*spec = (struct time_spec){.kind = TIME_MARK, .text = text};
	if (text[0] == '@' && text[1])
		return true;
	for (spec->kind = TIME_START; spec->kind <= TIME_OOM; spec->kind++)
		if (!g_ascii_strcasecmp(word, time_words[spec->kind]))
			return true;
	spec->kind = TIME_OFFSET;
	if (duration_parse(text, &spec->offset, NULL))
		return true;
	return usage_fail(
		error,
		"'%s' is not a time. Write an offset (12, 1.5s, 200ms, 2m), @MARK, start, end, "
		"exit, peak or oom.",
		text);
}

static void clear_mark(void *mark)
{
	g_free(((struct named_mark *)mark)->reference);
}

GArray *time_marks(const struct trace *trace, const struct selection *selection)
{
	g_autoptr(GPtrArray) events = selection_events(selection, CHANGE_MARK);
	g_autoptr(Interner) counts = interner_create(0, sizeof(guint));
	GArray *marks = g_array_sized_new(FALSE, FALSE, sizeof(struct named_mark), events->len);

	g_array_set_clear_func(marks, clear_mark);
	for (guint i = 0; i < events->len; i++) {
		const struct trace_event *event = events->pdata[i];
		struct named_mark mark = {event,
					  .name = trace_string(trace, event->change.mark.name)};
		g_autofree char *name = g_strndup(mark.name, RSSBLAME_MARK_MAX);
		guint ordinal = ++*(guint *)interner_get(counts, name, NULL);

		/* "#1" keeps a mark called "a#2" apart from the second one called "a". */
		mark.reference = ordinal > 1 || strchr(name, '#')
					 ? g_strdup_printf("@%s#%u", name, ordinal)
					 : g_strconcat("@", name, NULL);
		g_array_append_val(marks, mark);
	}
	return marks;
}

/* Beside its reference, the first mark of a name answers to "@NAME" and to "@NAME#1". */
static const struct named_mark *find_mark(const GArray *marks, const char *text)
{
	size_t length = strlen(text + 1) - (g_str_has_suffix(text, "#1") ? 2 : 0);
	g_autofree char *name = g_strndup(text + 1, MIN(length, RSSBLAME_MARK_MAX));
	const struct named_mark *first_of_name = NULL;

	for (guint i = 0; i < marks->len; i++) {
		const struct named_mark *mark = &g_array_index(marks, struct named_mark, i);

		if (!strcmp(mark->reference, text))
			return mark;
		if (!first_of_name && !strcmp(mark->name, name))
			first_of_name = mark;
	}
	return first_of_name;
}

static bool resolve_mark(const struct trace *trace, const struct selection *selection,
			 const char *text, struct instant *instant, GError **error)
{
	g_autoptr(GArray) marks = time_marks(trace, selection);
	const struct named_mark *mark = find_mark(marks, text);
	g_autoptr(GPtrArray) references = g_ptr_array_new();
	g_autofree char *choices = NULL;
	bool has_others = marks->len < trace_events(trace, CHANGE_MARK)->len;

	if (mark) {
		*instant = mark->event->at;
		return true;
	}
	for (guint i = 0; i < marks->len; i++)
		g_ptr_array_add(references, g_array_index(marks, struct named_mark, i).reference);
	choices = choices_text(references, has_others ? "marks there" : "marks");
	return report_fail(error, "%s has no mark %s%s. %s", trace_summary(trace)->name, text,
			   has_others ? " in the selected processes" : "", choices);
}

static bool resolve_oom(const struct trace *trace, const struct selection *selection,
			struct instant *instant, GError **error)
{
	g_autoptr(GPtrArray) kills = selection_events(selection, CHANGE_OOM);
	const struct trace_event *kill = kills->len ? kills->pdata[0] : NULL;

	if (!kill)
		return report_fail(error,
				   "%s has no OOM kill of a selected process. Try `peak` or `end`.",
				   trace_summary(trace)->name);
	/* The kernel may choose a victim that has begun to exit. */
	*instant = kill->at.position <= kill->identity->last.position ? kill->at
								      : kill->identity->last;
	return true;
}

static bool resolve_offset(struct trace *trace, uint64_t offset, struct instant *instant,
			   GError **error)
{
	const struct trace_summary *summary = trace_summary(trace);
	struct trace_cursor *cursor;
	const struct change *change;
	GError *failure = NULL;

	if (offset > summary->last.time)
		return report_fail(error, "%s is only %s long, so %s is past its end. Try `exit`.",
				   summary->name, duration_text(summary->last.time).text,
				   duration_text(offset).text);
	*instant = (struct instant){0, offset};
	cursor = trace_cursor_create(trace);
	while ((change = trace_cursor_next(cursor, &failure)) && change->time <= offset)
		instant->position++;
	trace_cursor_destroy(cursor);
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

void instants_clear(struct instants *instants)
{
	g_clear_pointer(&instants->peaks.by_process, g_hash_table_unref);
	g_clear_pointer(&instants->ends.programs, g_array_unref);
}

bool instants_find(struct instants *instants, GError **error)
{
	g_autoptr(Replay) replay = NULL;

	if (instants->ends.programs)
		return true;
	replay = replay_create(instants->trace, instants->selection);
	peaks_observe(replay, instants->selection, &instants->peaks);
	teardown_observe(replay, instants->selection, &instants->ends);
	if (replay_run(replay, error) &&
	    replay_run_to(replay, trace_summary(instants->trace)->last, error))
		return true;
	instants_clear(instants);
	return false;
}

bool time_resolve(struct instants *instants, const struct time_spec *spec, enum time_kind fallback,
		  struct instant *instant, GError **error)
{
	struct trace *trace = instants->trace;
	const struct selection *selection = instants->selection;
	enum time_kind kind = spec && spec->kind ? spec->kind : fallback;

	if (spec && kind == TIME_OFFSET)
		return resolve_offset(trace, spec->offset, instant, error);
	if (spec && kind == TIME_MARK)
		return resolve_mark(trace, selection, spec->text, instant, error);
	if (kind == TIME_OOM)
		return resolve_oom(trace, selection, instant, error);
	if (kind == TIME_START || kind == TIME_EXIT)
		*instant = kind == TIME_START ? trace_summary(trace)->start
					      : selection_exit(selection);
	else if (!instants_find(instants, error))
		return false;
	else if (kind == TIME_END)
		*instant = instants->ends.all;
	else
		*instant = kind == TIME_PEAK ? instants->peaks.all.resident.at
					     : instants->peaks.all.mapped.at;
	return true;
}

bool time_resolve_window(struct instants *instants, const struct time_spec *from_spec,
			 const struct time_spec *to_spec, enum time_kind fallback,
			 struct instant *from, struct instant *to, GError **error)
{
	enum time_kind kind = to_spec->kind ? to_spec->kind : fallback;

	if (!time_resolve(instants, from_spec, TIME_START, from, error) ||
	    !time_resolve(instants, to_spec, kind, to, error))
		return false;
	if (kind == TIME_END && (from->position > to->position || from->time > to->time))
		*to = selection_exit(instants->selection);
	if (from->position <= to->position && from->time <= to->time)
		return true;
	return report_fail(error, "the window ends (%s, at %s) before it starts (%s, at %s).",
			   to_spec->text ? to_spec->text : "exit", duration_text(to->time).text,
			   from_spec->text ? from_spec->text : "start",
			   duration_text(from->time).text);
}
