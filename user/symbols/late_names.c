#include "symbols/late_names.h"

#include <libelf.h>
#include <unistd.h>

#include "symbols/files/debug_places.h"
#include "symbols/names/download.h"
#include "symbols/names/namer.h"

/* How much is known of a location. */
enum knowledge { KNOWS_NOTHING, KNOWS_FUNCTION, KNOWS_SOURCE };

struct late_namer {
	struct namer *namer;
	struct file_index *index;
	bool debuginfod;
};

/* The work on one file of code. */
struct naming {
	const struct trace *trace;
	struct trace_writer *writer;
	struct late_module *outcome;
	bool was_answered;
};

static uint64_t machine_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

struct late_namer *late_namer_create(bool debuginfod, GError **error)
{
	const char *servers = g_getenv("DEBUGINFOD_URLS");
	const char *obstacle = download_obstacle();
	struct late_namer late = {.debuginfod = debuginfod};

	if (!obstacle && (!servers || !*servers))
		obstacle = "DEBUGINFOD_URLS names no server. Debian's is "
			   "https://debuginfod.debian.net.";
	if (debuginfod && obstacle) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "--debuginfod: %s", obstacle);
		return NULL;
	}
	elf_version(EV_CURRENT);
	late.namer = namer_create(debuginfod, machine_memory());
	namer_be_patient(late.namer, machine_memory());
	late.index = file_index_create();
	return g_memdup2(&late, sizeof(late));
}

void late_namer_destroy(struct late_namer *late)
{
	if (!late || !namer_destroy(late->namer))
		return;
	file_index_destroy(late->index);
	g_free(late);
}

bool late_namer_search(struct late_namer *late, const char *path, GError **error)
{
	return file_index_add_tree(late->index, path, error);
}

static enum knowledge knowledge_of(struct trace_location location)
{
	if (!location.has_symbol)
		return KNOWS_NOTHING;
	return *location.lines[0].file ? KNOWS_SOURCE : KNOWS_FUNCTION;
}

static void take_lines(void *context, uint32_t id, const struct trace_line *lines, size_t count)
{
	struct naming *naming = context;
	enum knowledge before = knowledge_of(trace_location(naming->trace, id));
	struct trace_location found = {.lines = lines,
				       .has_symbol = *lines[count - 1].function != '\0'};

	naming->was_answered |= found.has_symbol;
	if (knowledge_of(found) <= before)
		return;
	trace_write_lines(naming->writer, id, lines, count);
	naming->outcome->named += before == KNOWS_NOTHING;
	naming->outcome->nameless -= before == KNOWS_NOTHING;
	naming->outcome->located += before == KNOWS_FUNCTION;
}

/* A debug file does as well as the program itself: it has the same addresses. */
static void name_from(struct late_namer *late, struct naming *naming, const char *path,
		      GArray *queries)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	struct elf_layout layout = {0};
	struct stat status;
	struct name_job job = {.context = naming,
			       .fd = root_open(NULL, path, 0, &status),
			       .path = absolute,
			       .layout = &layout,
			       .queries = queries,
			       .index = late->index};

	if (job.fd < 0)
		return;
	elf_layout_read(&layout, job.fd);
	if (g_str_equal(layout.build_id, naming->outcome->module.build_id)) {
		naming->outcome->was_found = true;
		naming->outcome->had_symbols |= layout.symbols.table.size > 0;
		namer_submit(late->namer, &job);
		while (!namer_collect(late->namer, take_lines))
			namer_wait(late->namer, g_get_monotonic_time() + G_TIME_SPAN_SECOND);
	}
	close(job.fd);
}

/* Adds the places where this machine keeps such a file. Returns whether its path has a program. */
static bool index_usual_places(struct file_index *index, struct trace_module module)
{
	g_autofree char *by_id = debug_path_by_id(module.build_id);
	g_autofree char *beside = g_strconcat(module.path, ".debug", NULL);

	file_index_add_file(index, by_id);
	if (!g_path_is_absolute(module.path))
		return false;
	file_index_add_file(index, beside);
	return file_index_add_file(index, module.path);
}

static void name_module(struct late_namer *late, struct naming *naming, GArray *queries)
{
	struct late_module *outcome = naming->outcome;
	bool path_has_program = index_usual_places(late->index, outcome->module);
	const GArray *files = file_index_find(late->index, outcome->module.build_id);

	outcome->was_rebuilt = path_has_program && !files;
	/* The best of them may be cut or damaged. */
	for (guint i = 0; files && i < files->len && !naming->was_answered; i++)
		name_from(late, naming, g_array_index(files, struct indexed_file, i).path, queries);
	/* Given a file without DWARF, the namer has asked the servers itself. */
	if (!files && late->debuginfod) {
		g_autofree char *path = download_debug_file(outcome->module.build_id);

		if (path)
			name_from(late, naming, path, queries);
	}
}

/* Fills `modules` and, at the same indexes, `queries`. A file can be several modules of a trace. */
static void gather_lacking(const struct trace *trace, GArray *modules, GPtrArray *queries)
{
	g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t id = 1; id < trace_location_limit(trace); id++) {
		struct trace_location location = trace_location(trace, id);
		struct trace_module module = trace_module(trace, location.module);
		const char *key = *module.build_id ? module.build_id : module.path;
		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));

		/* Address 0 stands for all those past a limit. */
		if (!*module.path || !location.address || knowledge_of(location) == KNOWS_SOURCE ||
		    g_str_equal(module.path, PYTHON_MODULE))
			continue;
		if (!place) {
			g_array_append_vals(modules, &(struct late_module){.module = module}, 1);
			g_ptr_array_add(queries,
					g_array_new(false, false, sizeof(struct name_query)));
			place = modules->len;
			g_hash_table_insert(places, (char *)key, GUINT_TO_POINTER(place));
		}
		g_array_index(modules, struct late_module, place - 1).nameless +=
			!location.has_symbol;
		g_array_append_vals(queries->pdata[place - 1],
				    &(struct name_query){location.address, id}, 1);
	}
}

GArray *late_namer_run(struct late_namer *late, const struct trace *trace,
		       struct trace_writer *writer)
{
	GArray *modules = g_array_new(false, false, sizeof(struct late_module));
	g_autoptr(GPtrArray) queries =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	gather_lacking(trace, modules, queries);
	for (guint i = 0; i < modules->len; i++) {
		struct naming naming = {trace, writer,
					.outcome = &g_array_index(modules, struct late_module, i)};

		if (is_build_id(naming.outcome->module.build_id))
			name_module(late, &naming, queries->pdata[i]);
	}
	return modules;
}
