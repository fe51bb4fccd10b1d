#include "query/replay/instant.h"

#include <string.h>

#include "rssblame.h"
#include "text/error.h"
#include "text/units.h"

const char *const time_words[] = {
	[TIME_START] = "start", [TIME_END] = "end", [TIME_EXIT] = "exit",
	[TIME_PEAK] = "peak",	[TIME_OOM] = "oom", [TIME_MAPPED_PEAK] = "virtual peak",
};

static enum time_kind kind_of_name(const char *text, size_t length)
{
	g_autofree char *word = g_strstrip(g_strndup(text, length));

	if (text[0] == '@' && length > 1)
		return TIME_MARK;
	for (enum time_kind kind = TIME_START; kind <= TIME_OOM; kind++)
		if (!g_ascii_strcasecmp(word, time_words[kind]))
			return kind;
	return TIME_UNSET;
}

/* "end-5s". After a mark it needs a unit, or a missing @phase-2 would pass for a time. */
static bool parse_shift(const char *text, struct time_spec *spec)
{
	const char *sign = text + strlen(text);
	enum time_kind base;

	while (sign > text && *sign != '+' && *sign != '-')
		sign--;
	base = kind_of_name(text, (size_t)(sign - text));
	if (!base || (base == TIME_MARK && !strpbrk(sign, "smhdSMHD")) ||
	    !duration_parse(sign + 1, &spec->offset, NULL))
		return false;
	spec->base = base;
	spec->base_length = (size_t)(sign - text);
	spec->is_before = *sign == '-';
	return true;
}

bool time_parse(const char *text, struct time_spec *spec, GError **error)
{
	*spec = (struct time_spec){.kind = TIME_OFFSET, .text = text};
	if (duration_parse(text, &spec->offset, NULL) || parse_shift(text, spec))
		return true;
	if (clock_parse(text, &spec->clock))
		spec->base = TIME_CLOCK;
	else
		spec->kind = kind_of_name(text, strlen(text));
	return spec->kind ||
	       usage_fail(error,
			  "'%s' is not a time. Write an offset (12, 200ms, 1m30s), a time of day "
			  "(03:12, 2026-03-01T03:12:40), or @MARK, start, end, exit, peak or oom, "
			  "alone or as in end-5s.",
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
	*instant = kill->at;
	return true;
}

static bool resolve_offset(struct trace *trace, uint64_t offset, const char *text,
			   struct instant *instant, GError **error)
{
	const struct trace_summary *summary = trace_summary(trace);
	struct short_text length = duration_text(summary->last.time);
	const struct trace_gap *gap;
	uint64_t as_printed = 0;
	struct trace_cursor *cursor;
	const struct change *change;
	GError *failure = NULL;

	/* The length may have been rounded up, and can be typed back all the same. */
	duration_parse(length.text, &as_printed, NULL);
	if (offset > MAX(summary->last.time, as_printed))
		return report_fail(error, "%s is only %s long, so %s is past its end. Try `exit`.",
				   summary->name, length.text,
				   text ? text : duration_text(offset).text);
	gap = trace_last_gap(trace, offset, offset);
	offset = gap ? gap->from : offset;
	*instant = (struct instant){0, MIN(offset, summary->last.time)};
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
	peaks_clear(&instants->found);
	g_clear_pointer(&instants->ends.programs, g_array_unref);
}

bool instants_find(struct instants *instants, GError **error)
{
	g_autoptr(Replay) replay = NULL;

	if (instants->ends.programs)
		return true;
	replay = replay_create(instants->trace, instants->selection);
	if (instants->tracks_sharing)
		ledger_track_sharing(replay_ledger(replay));
	peaks_observe(replay, instants->selection, &instants->found);
	teardown_observe(replay, instants->selection, &instants->ends);
	if (!replay_run(replay, error) ||
	    !replay_run_to(replay, trace_summary(instants->trace)->last, error)) {
		instants_clear(instants);
		return false;
	}
	instants->peaks = instants->found.by_measure[instants->measure];
	return true;
}

void instants_set_measure(struct instants *instants, enum measure measure)
{
	if (measure & MEASURE_ONCE && !instants->tracks_sharing) {
		instants_clear(instants);
		instants->tracks_sharing = true;
	}
	instants->measure = measure;
	instants->peaks = instants->found.by_measure[measure];
}

bool instants_choose_measure(struct instants *instants, GError **error)
{
	if (trace_processes(instants->trace)->len > 1 && trace_knows_sharers(instants->trace))
		instants_set_measure(instants, MEASURE_ONCE);
	if (!instants_find(instants, error))
		return false;
	instants_set_measure(instants, instants->found.wanted);
	return true;
}

static bool resolve_word(struct instants *instants, enum time_kind kind, struct instant *instant,
			 GError **error)
{
	struct trace *trace = instants->trace;
	const struct selection *selection = instants->selection;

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

static bool resolve_shift(struct instants *instants, const struct time_spec *spec,
			  struct instant *instant, GError **error)
{
	struct trace *trace = instants->trace;
	g_autofree char *base = g_strchomp(g_strndup(spec->text, spec->base_length));

	/* A mark's own name may end like a shift, unless that part would be cut off. */
	if (spec->base == TIME_MARK && spec->base_length <= RSSBLAME_MARK_MAX &&
	    resolve_mark(trace, instants->selection, spec->text, instant, NULL))
		return true;
	if (spec->base == TIME_MARK
		    ? !resolve_mark(trace, instants->selection, base, instant, error)
		    : !resolve_word(instants, spec->base, instant, error))
		return false;
	if (spec->is_before && spec->offset > instant->time)
		return report_fail(error, "%s is only %s into %s, so %s is before its start.", base,
				   duration_text(instant->time).text, trace_summary(trace)->name,
				   spec->text);
	return !spec->offset || resolve_offset(trace,
					       spec->is_before ? instant->time - spec->offset
							       : instant->time + spec->offset,
					       spec->text, instant, error);
}

bool time_estimate(const struct trace *trace, const struct time_spec *spec, bool selects_all,
		   uint64_t *time)
{
	enum time_kind base = spec->kind == TIME_OFFSET ? spec->base : spec->kind;
	bool is_from_end = base == TIME_END || base == TIME_EXIT;

	/* One that the trace does not have once will be refused, whatever is read. */
	if (base == TIME_CLOCK) {
		*time = 0;
		clock_find(trace, &spec->clock, spec->text, time, NULL);
		return true;
	}
	*time = is_from_end ? trace_summary(trace)->last.time : 0;
	*time += spec->is_before ? -MIN(spec->offset, *time) : spec->offset;
	return is_from_end ? selects_all : base == TIME_UNSET || base == TIME_START;
}

bool time_resolve(struct instants *instants, const struct time_spec *spec, enum time_kind fallback,
		  struct instant *instant, GError **error)
{
	struct trace *trace = instants->trace;
	uint64_t offset;

	if (!spec || !spec->kind)
		return resolve_word(instants, fallback, instant, error);
	if (spec->kind == TIME_MARK)
		return resolve_mark(trace, instants->selection, spec->text, instant, error);
	if (spec->kind != TIME_OFFSET)
		return resolve_word(instants, spec->kind, instant, error);
	if (spec->base == TIME_CLOCK)
		return clock_find(trace, &spec->clock, spec->text, &offset, error) &&
		       resolve_offset(trace, offset, spec->text, instant, error);
	if (spec->base)
		return resolve_shift(instants, spec, instant, error);
	return resolve_offset(trace, spec->offset, spec->text, instant, error);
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
			   to_spec->text ? to_spec->text : "exit",
			   time_text(instants->trace, to->time).text,
			   from_spec->text ? from_spec->text : "start",
			   time_text(instants->trace, from->time).text);
}
