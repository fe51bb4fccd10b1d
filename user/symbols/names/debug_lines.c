/*
 * libdw's own look-ups by address need .debug_aranges, which clang omits, and go through a whole
 * unit each time. So units and their functions are indexed here.
 */
#include "symbols/names/debug_lines.h"

#include <dwarf.h>

#include "symbols/names/plain_name.h"
#include "symbols/names/spans.h"
#include "symbols/names/split_unit.h"

#define MAX_NESTING 128

/* DIEs are kept by their `addr`. */
struct debug_lines {
	struct debug_search *search;
	struct debug_sections *sections;
	uint64_t bias;
	const struct symbol_table *symbols;
	GArray *unit_spans;
	GHashTable *units;   /* the spans of functions, for those that were needed so far */
	GHashTable *parents; /* of their functions, types and namespaces that are in another */
	GHashTable *splits;  /* for each unit that was needed: the rest of it, or null */
	const struct split_unit *split; /* of the address being looked up */
};

void source_lines_add(GArray *lines, char *function, char *file, uint32_t line)
{
	struct trace_line added = {function, file, line};

	g_array_append_val(lines, added);
}

static void add_ranges(const struct debug_lines *debug, GArray *spans, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     (next = split_unit_ranges(debug->split, die, next, &base, &start, &end)) > 0;)
		spans_add(spans, start, end, die->addr);
}

static bool holds_address(const struct debug_lines *debug, Dwarf_Die *die, uint64_t address)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     (next = split_unit_ranges(debug->split, die, next, &base, &start, &end)) > 0;)
		if (start <= address && address < end)
			return true;
	return false;
}

struct debug_lines *debug_lines_create(struct debug_search *search, int fd,
				       const struct symbol_table *symbols)
{
	uint64_t bias;
	struct debug_sections *sections = debug_file_dwarf(search, fd, &bias);

	if (!sections)
		return NULL;

	struct debug_lines *debug = g_new(struct debug_lines, 1);
	Dwarf_Die die;

	*debug = (struct debug_lines){
		search,
		sections,
		bias,
		symbols,
		spans_create(),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		g_hash_table_new(NULL, NULL),
		.splits = g_hash_table_new_full(NULL, NULL, NULL,
						(GDestroyNotify)split_unit_destroy)};
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(sections->dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;)
		if (die.addr)
			add_ranges(debug, debug->unit_spans, &die);
	spans_sort(debug->unit_spans);
	return debug;
}

void debug_lines_destroy(struct debug_lines *debug)
{
	if (!debug)
		return;
	g_array_unref(debug->unit_spans);
	g_hash_table_unref(debug->units);
	g_hash_table_unref(debug->parents);
	g_hash_table_unref(debug->splits);
	debug_sections_destroy(debug->sections);
	g_free(debug);
}

static bool can_hold_functions(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type || tag == DW_TAG_module ||
	       tag == DW_TAG_lexical_block;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void index_children(struct debug_lines *debug, GArray *functions, Dwarf_Die *parent,
			   int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (!can_hold_functions(tag))
			continue;
		if (tag == DW_TAG_subprogram)
			add_ranges(debug, functions, &die);
		if (depth && !dwarf_hasattr(&die, DW_AT_linkage_name))
			g_hash_table_insert(debug->parents, die.addr, parent->addr);
		index_children(debug, functions, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Returns the spans of its functions. */
static const GArray *index_unit(struct debug_lines *debug, Dwarf_Die *unit)
{
	GArray *functions = g_hash_table_lookup(debug->units, unit->addr);

	if (!functions) {
		functions = spans_create();
		index_children(debug, functions, unit, 0);
		spans_sort(functions);
		g_hash_table_insert(debug->units, unit->addr, functions);
	}
	return functions;
}

static bool find_die(Dwarf *dwarf, const GArray *spans, uint64_t address, Dwarf_Die *die)
{
	const struct code_span *span = spans_find(spans, address);

	return span && dwarf_die_addr_die(dwarf, (void *)span->value, die);
}

/* clang's ID for a .dwo file stays the same when only the length of its functions changes. */
static bool is_stale(const struct debug_lines *debug, const GArray *functions)
{
	for (guint i = 0; i < functions->len; i++) {
		const struct code_span *function = &g_array_index(functions, struct code_span, i);
		uint64_t size = symbol_table_size(debug->symbols, function->start + debug->bias);

		if (size && size != function->end - function->start)
			return true;
	}
	return false;
}

/* Returns the unit that has the functions of `unit`, and sets `split` for it. */
static Dwarf_Die enter_unit(struct debug_lines *debug, Dwarf_Die *unit)
{
	struct split_unit *split;

	if (!g_hash_table_lookup_extended(debug->splits, unit->addr, NULL, (void **)&split)) {
		debug->split = split = split_unit_find(debug->search, debug->sections, unit);
		g_hash_table_insert(debug->splits, unit->addr, split);
		if (split)
			split->is_stale = is_stale(debug, index_unit(debug, &split->die));
	}
	debug->split = split && !split->is_stale ? split : NULL;
	return debug->split ? split->die : *unit;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value
											 : 0;
}

/* Moves from a function or scope to the one that it was declared in. */
static bool leave_scope(struct debug_lines *debug, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die unit;

	for (int i = 0; i < MAX_NESTING; i++)
		if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), die) &&
		    !dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &attribute), die))
			break;
	if (!dwarf_diecu(die, &unit, NULL, NULL))
		return false;
	index_unit(debug, &unit);

	void *parent = g_hash_table_lookup(debug->parents, die->addr);

	return parent && dwarf_die_addr_die(dwarf_cu_getdwarf(unit.cu), parent, die);
}

static char *own_name(const struct debug_lines *debug, Dwarf_Die *die, bool *is_qualified)
{
	const char *linkage = string_of(die, DW_AT_linkage_name), *name = dwarf_diename(die);

	if (!linkage)
		linkage = string_of(die, DW_AT_MIPS_linkage_name);
	*is_qualified = linkage && is_mangled(linkage);
	if (*is_qualified || name)
		return symbol_table_display_name(debug->symbols, *is_qualified ? linkage : name);
	return dwarf_tag(die) == DW_TAG_namespace ? g_strdup("(anonymous namespace)") : NULL;
}

/* gcc gives no mangled name to a C++ function that is local to its file. */
static char *function_name(struct debug_lines *debug, Dwarf_Die die)
{
	bool is_qualified;
	char *name = own_name(debug, &die, &is_qualified);

	for (int i = 0; name && !is_qualified && i < MAX_NESTING && leave_scope(debug, &die); i++) {
		g_autofree char *scope = own_name(debug, &die, &is_qualified);

		if (scope) {
			g_autofree char *inner = name;

			name = g_strconcat(scope, "::", inner, NULL);
		}
	}
	return name;
}

static char *source_path(Dwarf_Die *unit, const char *file)
{
	const char *directory = string_of(unit, DW_AT_comp_dir);

	if (file && (g_path_is_absolute(file) || (directory && g_path_is_absolute(directory))))
		return g_canonicalize_filename(file, g_path_is_absolute(file) ? "/" : directory);
	return g_strdup(file);
}

/* Moves from a function or block to the inlined call or block in it that holds the address. */
static bool enter_scope(const struct debug_lines *debug, Dwarf_Die *scope, uint64_t address)
{
	if (dwarf_child(scope, scope) != 0)
		return false;
	do {
		int tag = dwarf_tag(scope);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    holds_address(debug, scope, address))
			return true;
	} while (dwarf_siblingof(scope, scope) == 0);
	return false;
}

/* gcc splits a function in two, and may then inline the rest back as if it were a call. */
static bool is_own_part(Dwarf_Die *call, Dwarf_Die *caller)
{
	return g_strcmp0(dwarf_diename(call), dwarf_diename(caller)) == 0 &&
	       number_of(call, DW_AT_call_line) == number_of(call, DW_AT_decl_line) &&
	       number_of(call, DW_AT_call_column) == number_of(call, DW_AT_decl_column);
}

/* Fills `chain` with the function at the address and the calls inlined there, outermost first. */
static size_t find_chain(struct debug_lines *debug, Dwarf_Die *unit, uint64_t address,
			 Dwarf_Die chain[MAX_NESTING])
{
	size_t count = 0;
	Dwarf_Die scope = enter_unit(debug, unit);

	if (!find_die(dwarf_cu_getdwarf(scope.cu), index_unit(debug, &scope), address, &scope))
		return 0;
	chain[count++] = scope;
	while (count < MAX_NESTING && enter_scope(debug, &scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine &&
		    !is_own_part(&scope, &chain[count - 1]))
			chain[count++] = scope;
	return count;
}

void debug_lines_find(struct debug_lines *debug, uint64_t address, GArray *lines)
{
	Dwarf_Die unit, chain[MAX_NESTING];
	Dwarf_Files *files = NULL;
	int line = 0;

	address -= debug->bias;
	if (!find_die(debug->sections->dwarf, debug->unit_spans, address, &unit))
		return;

	size_t count = find_chain(debug, &unit, address, chain);
	Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
	const char *file = dwarf_linesrc(row, NULL, NULL);

	dwarf_lineno(row, &line);
	dwarf_getsrcfiles(&unit, &files, NULL);
	if (!count && file)
		source_lines_add(lines, NULL, source_path(&unit, file), line);
	while (count--) {
		Dwarf_Die *function = &chain[count];

		source_lines_add(lines, function_name(debug, *function), source_path(&unit, file),
				 line);
		file = dwarf_filesrc(files, number_of(function, DW_AT_call_file), NULL, NULL);
		line = (int)number_of(function, DW_AT_call_line);
	}
}
