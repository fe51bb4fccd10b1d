#include "query/compare/functions.h"

#include <inttypes.h>
#include <string.h>

#include "containers/interner.h"
#include "query/stacks/scripts.h"

/*
 * What a compiler or a runtime numbers as it goes: lambdas, closures and generated classes. And
 * which processor a string function of glibc is for.
 */
#define NUMBERING                                                                                  \
	"(?<=#|\\$_|\\.func|\\.gowrap|\\.deferwrap|\\$Lambda\\$|lambda\\$|_omp_fn\\.)\\d+|"        \
	"(?<=0x)[[:xdigit:]]{6,}|(?<=\\(lambda at )[^)]+|"                                         \
	"^__[a-z_]+?_\\K(?:s?sse\\d|avx|evex|erms).*"

/* The frames of a module, or of a source file, on each side. */
struct presence {
	bool is_on[SIDE_COUNT], has_names[SIDE_COUNT];
};

/* A frame by the addresses of its texts, which spares hashing them. */
struct frame_key {
	const char *name, *file;
	uint32_t location;
	uint8_t side, is_inlined, is_main, unused;
};

struct functions {
	const struct trace *traces[SIDE_COUNT];
	const struct renames *renames;
	bool is_for_people;
	GRegex *numbering, *crate;
	/* Of struct presence: by the new path, the build ID, and the name of a source file. */
	struct interner *modules, *builds, *sources;
	GHashTable *nameless; /* the code_key() of each address that a side has no name for */
	struct interner *by_frame, *by_key;
	GStringChunk *names;
};

static char *code_key(const struct trace_module *module, uint64_t address)
{
	return g_strdup_printf("%s+%" PRIx64, module->build_id, address);
}

static struct presence *presence_of(struct interner *table, const char *key)
{
	return interner_get(table, key, NULL);
}

static bool is_on_both(const struct presence *presence)
{
	return presence->is_on[SIDE_OLD] && presence->is_on[SIDE_NEW];
}

static void note_location(struct functions *functions, enum side side, uint32_t id)
{
	struct trace_location location = trace_location(functions->traces[side], id);
	struct trace_module module = trace_module(functions->traces[side], location.module);
	struct presence *presence = presence_of(
		functions->modules, renamed(functions->renames, NAME_PATH, side, module.path));

	presence->is_on[side] = true;
	presence->has_names[side] |= location.has_symbol;
	for (size_t i = 0; i < location.line_count; i++)
		presence_of(functions->sources, base_name(location.lines[i].file))->is_on[side] =
			true;
	if (!*module.build_id)
		return;
	presence_of(functions->builds, module.build_id)->is_on[side] = true;
	if (!location.has_symbol)
		g_hash_table_add(functions->nameless, code_key(&module, location.address));
}

struct functions *functions_create(const struct report *const sides[SIDE_COUNT],
				   const struct renames *renames, bool is_for_people)
{
	struct functions *functions = g_new(struct functions, 1);

	*functions = (struct functions){
		.renames = renames,
		.is_for_people = is_for_people,
		.numbering = g_regex_new(NUMBERING, G_REGEX_RAW, 0, NULL),
		.crate = g_regex_new("(?<![\\w:])\\w+(?=::)", G_REGEX_RAW, 0, NULL),
		.modules = interner_create(0, sizeof(struct presence)),
		.builds = interner_create(0, sizeof(struct presence)),
		.sources = interner_create(0, sizeof(struct presence)),
		.nameless = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.by_frame = interner_create(sizeof(struct frame_key), sizeof(struct function *)),
		.by_key = interner_create(0, sizeof(struct function)),
		.names = g_string_chunk_new(4096),
	};
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		functions->traces[side] = sides[side]->trace;
		for (uint32_t id = 1; id < trace_location_limit(sides[side]->trace); id++)
			note_location(functions, side, id);
	}
	return functions;
}

void functions_destroy(struct functions *functions)
{
	if (!functions)
		return;
	g_regex_unref(functions->numbering);
	g_regex_unref(functions->crate);
	interner_destroy(functions->modules);
	interner_destroy(functions->builds);
	interner_destroy(functions->sources);
	g_hash_table_unref(functions->nameless);
	interner_destroy(functions->by_frame);
	interner_destroy(functions->by_key);
	g_string_chunk_free(functions->names);
	g_free(functions);
}

/* `scope` tells it from other functions of that name. */
static struct function *function_named(struct functions *functions, const char *name,
				       const char *scope)
{
	g_autofree char *key = g_strdup_printf("%zu %s%s", strlen(scope), scope, name);
	bool is_new;
	uint32_t id = interner_add(functions->by_key, key, &is_new);
	struct function *function = interner_value(functions->by_key, id);

	if (is_new)
		*function = (struct function){
			id, .name = g_string_chunk_insert(functions->names, name)};
	return function;
}

/*
 * A file that only one side has may be another one renamed, so its functions go by their names. But
 * every file has a "<module>", and only the main script's is surely the same.
 */
static struct function *script_function(struct functions *functions, const struct frame *frame,
					bool is_main)
{
	bool is_shared = is_on_both(presence_of(functions->sources, base_name(frame->file)));
	bool needs_file = !is_main && (is_shared || *frame->name == '<');

	return function_named(functions, frame->name, needs_file ? frame_file_name(frame) : "/");
}

static gboolean append_crate(const GMatchInfo *match, GString *out, void *renames)
{
	g_autofree char *crate = g_match_info_fetch(match, 0);

	g_string_append(out, renamed(renames, NAME_CRATE, SIDE_OLD, crate));
	return FALSE;
}

/* The caller frees it. */
static char *lasting_name(const struct functions *functions, enum side side, const char *name)
{
	g_autofree char *in_new =
		side == SIDE_OLD
			? g_regex_replace_eval(functions->crate, name, -1, 0, 0, append_crate,
					       (void *)functions->renames, NULL)
			: NULL;

	return g_regex_replace_literal(functions->numbering, in_new ? in_new : name, -1, 0, "?", 0,
				       NULL);
}

/* An address holds within one build. Between two, a frame without a name has only its module. */
static struct function *code_function(struct functions *functions, enum side side,
				      const struct frame *frame)
{
	struct trace_location location = trace_location(functions->traces[side], frame->location);
	struct trace_module module = trace_module(functions->traces[side], location.module);
	const char *path = renamed(functions->renames, NAME_PATH, side, module.path);
	const struct presence *presence = presence_of(functions->modules, path);
	g_autofree char *code = code_key(&module, location.address);
	bool is_same_build = is_on_both(presence_of(functions->builds, module.build_id));
	bool lacks_name = is_same_build ? g_hash_table_contains(functions->nameless, code)
					: !frame->has_symbol || (*path && presence->is_on[!side] &&
								 !presence->has_names[!side]);
	g_autofree char *name = NULL;

	if (lacks_name && frame->inlined)
		return NULL;
	if (!lacks_name)
		name = lasting_name(functions, side, frame->name);
	else if (is_same_build)
		name = g_strdup_printf("%s+0x%" PRIx64, base_name(path), location.address);
	else
		name = g_strconcat(base_name(path), *path ? "+" : "", "0x?", NULL);
	return function_named(functions, name ? name : frame->name, "");
}

static void note_in_new(struct function *function, const struct frame *frame)
{
	if (!function->is_in_new)
		function->in_new = *frame;
	function->is_in_new = true;
	function->has_spellings |= !g_str_equal(function->in_new.name, frame->name);
}

static struct function *function_of(struct functions *functions, enum side side,
				    const struct frame *frame, bool is_main)
{
	struct frame_key key = {
		frame->name, frame->file, frame->location, side, frame->inlined, is_main, 0};
	bool is_new;
	struct function **known = interner_get(functions->by_frame, &key, &is_new);

	if (!is_new)
		return *known;
	if (frame->kind == FRAME_LABEL)
		*known = function_named(functions, frame->name, "");
	else if (frame->kind == FRAME_INTERPRETED)
		*known = script_function(functions, frame, is_main);
	else
		*known = code_function(functions, side, frame);
	if (*known && side == SIDE_NEW)
		note_in_new(*known, frame);
	return *known;
}

bool functions_have_source(struct functions *functions, enum side side, const char *file)
{
	return presence_of(functions->sources, base_name(file))->is_on[side];
}

GPtrArray *functions_of(struct functions *functions, enum side side, const GArray *frames)
{
	GPtrArray *found = g_ptr_array_sized_new(frames->len);
	bool is_below_own = false;

	for (guint i = 0; i < frames->len; i++) {
		const struct frame *frame = &g_array_index(frames, struct frame, i);
		bool is_own = frame->kind == FRAME_INTERPRETED && frame->origin == ORIGIN_OWN;
		bool is_main = is_own && !is_below_own && *frame->name == '<';
		/* What marks the start-up stays, or later stacks would match its own. */
		bool is_hidden = functions->is_for_people && !frames_are_native() &&
				 frame->origin == ORIGIN_INTERPRETER &&
				 !frame_start_label(functions->traces[side], frame);

		g_ptr_array_add(found,
				is_hidden ? NULL : function_of(functions, side, frame, is_main));
		is_below_own |= is_own;
	}
	return found;
}
