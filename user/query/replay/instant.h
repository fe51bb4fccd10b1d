/* TIME: the names of instants. */
#pragma once

#include "query/replay/peaks.h"
#include "query/replay/teardown.h"
#include "text/clock.h"

enum time_kind {
	TIME_UNSET,
	TIME_OFFSET, /* any time that has no name: "12", "end-5s", "03:12" */
	TIME_MARK,
	TIME_START,
	TIME_END,
	TIME_EXIT,
	TIME_PEAK,
	TIME_OOM,
	TIME_MAPPED_PEAK, /* of the address space; only as a fallback */
	TIME_CLOCK,	  /* only as a base */
};

/* From TIME_START on. Those up to TIME_OOM can be typed. */
extern const char *const time_words[];

struct time_spec {
	enum time_kind kind;
	const char *text; /* as typed, for messages; may be NULL except for TIME_MARK */
	/* The rest is for TIME_OFFSET. */
	uint64_t offset;     /* nanoseconds from the base */
	enum time_kind base; /* unset for the start */
	bool is_before;
	size_t base_length; /* in `text` */
	struct clock_time clock;
};

/* `text` must outlive `spec`. */
bool time_parse(const char *text, struct time_spec *spec, GError **error);

/* The instants of one selection. Start with the first two members, and zeros. */
typedef struct instants {
	struct trace *trace;
	const struct selection *selection;
	enum measure measure; /* of `peak` */
	bool tracks_sharing;
	/* After instants_find(). */
	struct peaks peaks; /* by that measure */
	struct ends ends;
	struct peak_search found;
} Instants;

/* Finds the peaks and the ends. It takes a replay the first time. */
bool instants_find(struct instants *instants, GError **error);
/* The first MEASURE_ONCE makes instants_find() take its replay again, so set that one first. */
void instants_set_measure(struct instants *instants, enum measure measure);
/* Sets the measure that the selection needs for a true figure. */
bool instants_choose_measure(struct instants *instants, GError **error);
void instants_clear(struct instants *instants);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Instants, instants_clear)

/* About where a TIME lies, if the trace's start and length tell. An unset one is the start. */
bool time_estimate(const struct trace *trace, const struct time_spec *spec, bool selects_all,
		   uint64_t *time);

/* An unset spec means `fallback`. A time within a gap means the gap's start. An offset costs a
 * pass. */
bool time_resolve(struct instants *instants, const struct time_spec *spec, enum time_kind fallback,
		  struct instant *instant, GError **error);

/*
 * Defaults to `start` and to `fallback`, and fails if the window ends before it starts. For a
 * window that starts inside the teardown, `end` is `exit`.
 */
bool time_resolve_window(struct instants *instants, const struct time_spec *from_spec,
			 const struct time_spec *to_spec, enum time_kind fallback,
			 struct instant *from, struct instant *to, GError **error);

struct named_mark {
	const struct trace_event *event;
	const char *name;
	char *reference; /* what names it as a TIME under this selection: "@load", "@load#2" */
};

/* The marks of the selected processes and the shell, as struct named_mark. The caller frees it. */
GArray *time_marks(const struct trace *trace, const struct selection *selection);
