/*
 * A match may have several rows on a side, which differ in lines, addresses or PIDs. Such a detail
 * is shown only if the rows that brought the change agree on it.
 */
#include "query/compare/shown_stack.h"

#define GOOD_PART 10	/* one in so many bytes of the change */
#define MOST_WEIGHED 64 /* rows of a side, since each meets all of the other's */

static bool is_minor(struct amount amount, const struct match *match)
{
	return ABS(amount.bytes) <= ABS(match->change.bytes) / GOOD_PART || is_noise(amount);
}

static bool has_equal(const struct match *match, const struct row *row, const GPtrArray *others)
{
	for (guint i = 0; i < MIN(others->len, MOST_WEIGHED); i++) {
		const struct row *other = others->pdata[i];

		if (is_minor((struct amount){row->bytes - other->bytes,
					     row->variance + other->variance},
			     match))
			return true;
	}
	return false;
}

/* The rows of a side whose size the other side lacks. The caller frees it. */
static GPtrArray *unequalled_rows(const struct match *match, enum side side, struct amount *sum)
{
	GPtrArray *rows = g_ptr_array_new();

	for (guint i = 0; i < MIN(match->rows[side]->len, MOST_WEIGHED); i++) {
		const struct row *row = match->rows[side]->pdata[i];

		if (is_minor((struct amount){row->bytes, 0}, match) ||
		    has_equal(match, row, match->rows[!side]))
			continue;
		g_ptr_array_add(rows, (void *)row);
		sum->bytes += side == SIDE_NEW ? row->bytes : -row->bytes;
	}
	return rows;
}

/* The new trace's rows that may have brought the change; NULL if one of the old one's may have. */
static GPtrArray *suspects_of(const struct match *match)
{
	struct amount rest = {-match->change.bytes, match->change.variance};
	g_autoptr(GPtrArray) old = unequalled_rows(match, SIDE_OLD, &rest);
	g_autoptr(GPtrArray) new = unequalled_rows(match, SIDE_NEW, &rest);
	bool is_explained = is_minor(rest, match);

	if (match->has_others || !match->rows[SIDE_NEW]->len || old->len > new->len ||
	    (!is_explained && match->rows[SIDE_OLD]->len > match->rows[SIDE_NEW]->len))
		return NULL;
	return g_ptr_array_ref(is_explained && new->len ? new : match->rows[SIDE_NEW]);
}

static void blur(struct frame *frame, const struct function *function)
{
	frame->line = 0;
	if (frame->kind == FRAME_LABEL || frame->kind == FRAME_INTERPRETED)
		return;
	frame->name = function->name;
	/* It may stand for a frame that has no name on the other side. */
	if (g_str_has_suffix(function->name, "0x?")) {
		frame->has_symbol = false;
		frame->file = "";
	} else if (function->is_in_new && !function->has_spellings) {
		frame->name = function->in_new.name;
	}
}

/* Takes from the frames what those of another row of the match do not share. */
static void keep_common(GArray *frames, const GPtrArray *functions, const GArray *others,
			const GPtrArray *other_functions)
{
	for (guint i = 0, at = 0; i < frames->len; i++) {
		struct frame *frame = &g_array_index(frames, struct frame, i);
		const struct frame *other;

		if (!functions->pdata[i])
			continue;
		while (!other_functions->pdata[at])
			at++;
		other = &g_array_index(others, struct frame, at++);
		if (!g_str_equal(frame->name, other->name))
			blur(frame, functions->pdata[i]);
		else if (frame->line != other->line)
			frame->line = 0;
	}
}

static void draw_common(struct shown_stack *shown, const GPtrArray *rows, enum side side,
			struct functions *all, const GPtrArray *functions)
{
	for (guint i = 1; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];
		g_autoptr(GArray) others = frames_of(shown->trace, row->stack, NULL);
		g_autoptr(GPtrArray) other_functions = functions_of(all, side, others);

		keep_common(shown->frames, functions, others, other_functions);
	}
}

/* A static function of another file may have the same name. */
static bool is_same_source(struct functions *all, const struct frame *old, const struct frame *new)
{
	return old->language || !*old->file || !functions_have_source(all, SIDE_NEW, old->file) ||
	       g_str_equal(base_name(old->file), base_name(new->file));
}

/* An old line or address would mislead whoever looks it up in today's program. */
static void draw_in_new_terms(GArray *frames, struct functions *all, const GPtrArray *functions)
{
	for (guint i = 0; i < frames->len; i++) {
		struct frame *frame = &g_array_index(frames, struct frame, i);
		const struct function *function = functions->pdata[i];

		if (!function || (!function->is_in_new && frame->has_symbol))
			continue;
		if (function->is_in_new && is_same_source(all, frame, &function->in_new)) {
			frame->file = function->in_new.file;
			frame->module = function->in_new.module;
		}
		blur(frame, function);
	}
}

static bool share_leaf(const GPtrArray *rows)
{
	for (guint i = 1; i < rows->len; i++)
		if (((struct row *)rows->pdata[i])->leaf != ((struct row *)rows->pdata[0])->leaf)
			return false;
	return true;
}

struct shown_stack shown_stack_of(const struct match *match,
				  const struct report *const sides[SIDE_COUNT],
				  struct functions *all)
{
	enum side side = match->rows[SIDE_NEW]->len ? SIDE_NEW : SIDE_OLD;
	g_autoptr(GPtrArray) suspects = suspects_of(match);
	const GPtrArray *rows = suspects ? suspects : match->rows[side];
	const struct row *first = rows->pdata[0];
	struct shown_stack shown = {sides[side]->trace, .row = {.service = first->service,
								.comm = match->comm,
								.leaf = match->leaf,
								.stack = first->stack,
								.kind = match->kind}};
	g_autoptr(GPtrArray) functions = NULL;

	if (suspects && share_leaf(suspects)) {
		shown.row.leaf = first->leaf;
		shown.row.process = first->process;
	}
	if (!first->stack)
		return shown;
	shown.frames = frames_of(shown.trace, first->stack, NULL);
	functions = functions_of(all, side, shown.frames);
	draw_common(&shown, rows, side, all, functions);
	if (!suspects)
		draw_in_new_terms(shown.frames, all, functions);
	return shown;
}

void shown_stack_clear(struct shown_stack *shown)
{
	g_clear_pointer(&shown->frames, g_array_unref);
}
