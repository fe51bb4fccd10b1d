#include "query/stacks/filter.h"

#include <string.h>

#include "containers/id_table.h"
#include "containers/interner.h"
#include "text/error.h"

/* What is known of a name, or of all names in a stack. */
enum {
	NAME_SEEN = 1 << 0,
	NAME_FOCUSED = 1 << 1,
	NAME_IGNORED = 1 << 2,
	SUPPRESSED = 1 << 3,
	HAS_GAPS = 1 << 4,
};

struct stack_filter {
	GRegex *focus, *ignore;
	struct suppressions *suppressions;
	GHashTable *names;	    /* from the address of a trace's string */
	struct interner *functions; /* of scripts, by the addresses of their name and file */
	GHashTable *stacks;	    /* each without a leaf */
};

static bool compile(const char *option, const char *pattern, GRegex **regex, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (!pattern || (*regex = g_regex_new(pattern, 0, 0, &failure)))
		return true;
	return usage_fail(error, "%s: %s", option, failure->message);
}

struct stack_filter *stack_filter_create(const struct filter_spec *spec, GError **error)
{
	struct stack_filter *filter = g_new0(struct stack_filter, 1);
	bool is_good = compile("--focus", spec->focus, &filter->focus, error) &&
		       compile("--ignore", spec->ignore, &filter->ignore, error);

	filter->suppressions = spec->suppressions ? suppressions_create() : NULL;
	filter->names = g_hash_table_new(NULL, NULL);
	filter->functions = interner_create(2 * sizeof(char *), sizeof(unsigned));
	filter->stacks = id_table_create(NULL);
	for (const char *const *path = spec->suppressions; is_good && path && *path; path++)
		is_good = suppressions_load(filter->suppressions, *path, error);
	if (!is_good)
		g_clear_pointer(&filter, stack_filter_destroy);
	return filter;
}

void stack_filter_destroy(struct stack_filter *filter)
{
	if (!filter)
		return;
	g_clear_pointer(&filter->focus, g_regex_unref);
	g_clear_pointer(&filter->ignore, g_regex_unref);
	suppressions_destroy(filter->suppressions);
	g_hash_table_destroy(filter->names);
	interner_destroy(filter->functions);
	g_hash_table_destroy(filter->stacks);
	g_free(filter);
}

bool stack_filter_suppresses(const struct stack_filter *filter)
{
	return filter && filter->suppressions;
}

void stack_filter_restart_count(struct stack_filter *filter)
{
	if (!stack_filter_suppresses(filter))
		return;
	g_hash_table_remove_all(filter->stacks);
	suppressions_restart_count(filter->suppressions);
}

struct block_counts stack_filter_count_blocks(const struct stack_filter *filter)
{
	return stack_filter_suppresses(filter) ? suppressions_count(filter->suppressions)
					       : (struct block_counts){0};
}

/* Whether frames are missing. Under [exec] and [kernel], and for free space, there were none. */
static bool lacks_frames(const struct trace *trace, uint32_t stack)
{
	uint32_t root = stack_root(trace, stack);

	return stack && root < STACK_FIRST_FREE && root != STACK_EXEC && root != STACK_KERNEL;
}

/* Around a script's frames, what a stripped interpreter lacks is not what --focus looks for. */
static bool lacks_name(const struct frame *frame)
{
	if (frame->kind == FRAME_LABEL)
		return frame->language;
	return frame_is_nameless(frame) || (frame->origin == ORIGIN_PACKAGE && !frame->has_symbol);
}

static unsigned examine(const struct stack_filter *filter, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	unsigned traits = NAME_SEEN;

	if (!filter->focus || g_regex_match(filter->focus, valid, 0, NULL))
		traits |= NAME_FOCUSED;
	if (filter->ignore && g_regex_match(filter->ignore, valid, 0, NULL))
		traits |= NAME_IGNORED;
	return traits;
}

static unsigned examine_once(struct stack_filter *filter, const char *name)
{
	unsigned traits = GPOINTER_TO_UINT(g_hash_table_lookup(filter->names, name));

	if (!traits) {
		traits = examine(filter, name);
		g_hash_table_insert(filter->names, (void *)name, GUINT_TO_POINTER(traits));
	}
	return traits;
}

/* A script's folders have all sorts of names, so only a pattern with a slash is tried on them. */
static bool path_matches(const GRegex *regex, const char *path)
{
	g_autofree char *valid = g_utf8_make_valid(path, -1);

	return regex && strchr(g_regex_get_pattern(regex), '/') &&
	       g_regex_match(regex, valid, 0, NULL);
}

static unsigned examine_function(struct stack_filter *filter, const struct frame *frame)
{
	bool is_new;
	unsigned *traits = interner_get(filter->functions,
					(const char *[]){frame->name, frame->file}, &is_new);
	g_autofree char *title = is_new ? frame_title(frame, base_name(frame->file)) : NULL;

	if (is_new)
		*traits = examine(filter, title) | examine(filter, base_name(frame->file)) |
			  (path_matches(filter->focus, frame->file) ? NAME_FOCUSED : 0) |
			  (path_matches(filter->ignore, frame->file) ? NAME_IGNORED : 0);
	return *traits;
}

static unsigned examine_frames(struct stack_filter *filter, const struct trace *trace,
			       uint32_t stack, const char *leaf)
{
	g_autoptr(GArray) frames = frames_of(trace, stack, leaf);
	unsigned traits = 0;

	for (guint i = 0; i < frames->len; i++) {
		const struct frame *frame = &g_array_index(frames, struct frame, i);
		const char *name = frame->name;

		/* The leaf is the caller's, and its address may be used again. */
		traits |= name == leaf ? examine(filter, name) : examine_once(filter, name);
		if (frame->kind == FRAME_INTERPRETED)
			traits |= examine_function(filter, frame);
		if (filter->focus && lacks_name(frame))
			traits |= HAS_GAPS;
	}
	if (lacks_frames(trace, stack))
		traits |= HAS_GAPS;
	if (!filter->suppressions)
		return traits;
	suppressions_learn(filter->suppressions, trace);
	if (trace_stack_allocates(trace, stack) && !leaf
		    ? suppressions_match_block(filter->suppressions, frames)
		    : suppressions_match(filter->suppressions, frames))
		traits |= SUPPRESSED;
	return traits;
}

static unsigned examine_stack(struct stack_filter *filter, const struct trace *trace,
			      uint32_t stack, const char *leaf)
{
	unsigned traits = GPOINTER_TO_UINT(id_table_get(filter->stacks, stack));

	if (leaf && (!stack || (filter->suppressions &&
				suppressions_may_match_label(filter->suppressions, leaf))))
		return examine_frames(filter, trace, stack, leaf);
	if (!traits) {
		traits = examine_frames(filter, trace, stack, NULL);
		g_hash_table_insert(filter->stacks, id_key(stack), GUINT_TO_POINTER(traits));
	}
	return leaf ? traits | examine(filter, leaf) : traits;
}

enum verdict stack_filter_judge(struct stack_filter *filter, const struct trace *trace,
				uint32_t stack, const char *leaf)
{
	const char *label = is_first_touch_label(leaf) ? NULL : leaf;
	unsigned traits = filter ? examine_stack(filter, trace, stack, label) : NAME_FOCUSED;

	if ((traits & ~NAME_SEEN) == HAS_GAPS)
		return VERDICT_UNJUDGED;
	if (traits & NAME_IGNORED || !(traits & NAME_FOCUSED))
		return VERDICT_FILTERED;
	return traits & SUPPRESSED ? VERDICT_SUPPRESSED : VERDICT_KEPT;
}
