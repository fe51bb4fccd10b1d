#include "symbols/names/symbol_table.h"

#include <string.h>

#include "symbols/names/plain_name.h"
#include "symbols/names/spans.h"
#include "symbols/names/stubs.h"

struct symbol_table {
	bool is_go;
	GArray *functions;   /* spans of names */
	GArray *stubs;	     /* spans of the names that they lead to */
	GHashTable *aliases; /* from an internal name, such as __libc_malloc, to a better one */
};

struct symbol {
	uint64_t start, end;
	const char *name;
	bool is_local;
	bool is_label; /* it has no size, and `end` is that of its section */
};

static bool read_symbol(Dwfl_Module *module, int index, struct symbol *symbol)
{
	GElf_Word section_index;
	GElf_Shdr section;
	Dwarf_Addr bias;
	GElf_Sym entry;
	Elf *elf;

	symbol->name = dwfl_module_getsym_info(module, index, &entry, &symbol->start,
					       &section_index, &elf, &bias);
	if (!symbol->name || !*symbol->name || section_index == SHN_UNDEF)
		return false;

	int type = GELF_ST_TYPE(entry.st_info);

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return false;
	symbol->is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
	symbol->is_label = !entry.st_size;
	symbol->end = symbol->start + entry.st_size;
	if (!symbol->is_label)
		return true;
	if (!gelf_getshdr(elf_getscn(elf, section_index), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR))
		return false;
	symbol->end = section.sh_addr + bias + section.sh_size;
	/* Where local functions are stripped, only its code says where a label ends. */
	if (dwfl_module_getsymtab_first_global(module) <= 1)
		symbol->end =
			label_end(elf, elf_getscn(elf, section_index), symbol->start - bias) + bias;
	return symbol->end > symbol->start;
}

/* Lower is better: malloc over __libc_malloc, free over cfree@GLIBC_2.2.5, mmap over mmap64. */
static uint64_t obscurity(const struct symbol *symbol)
{
	const char *version = strchr(symbol->name, '@');
	bool is_obsolete = version && version[1] != '@';

	return (uint64_t)symbol->is_label << 48 | MIN(strspn(symbol->name, "_"), 255) << 40 |
	       (uint64_t)symbol->is_local << 33 | (uint64_t)is_obsolete << 32 |
	       (uint32_t)strcspn(symbol->name, "@");
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (obscurity(a) != obscurity(b))
		return obscurity(a) < obscurity(b) ? -1 : 1;
	return strcmp(a->name, b->name);
}

static GArray *read_symbols(Dwfl_Module *module)
{
	GArray *symbols = g_array_new(false, false, sizeof(struct symbol));
	int count = dwfl_module_getsymtab(module);

	for (int i = 1; i < count; i++) {
		struct symbol symbol;

		if (read_symbol(module, i, &symbol))
			g_array_append_val(symbols, symbol);
	}
	g_array_sort(symbols, compare_symbols);
	return symbols;
}

static void add_stubs(struct symbol_table *table, Dwfl_Module *module)
{
	Dwarf_Addr bias = 0;
	g_autoptr(GArray) stubs = stubs_find(dwfl_module_getelf(module, &bias));

	for (guint i = 0; i < stubs->len; i++) {
		const struct stub *stub = &g_array_index(stubs, struct stub, i);
		const struct code_span *chooser =
			spans_find(table->functions, stub->resolver + bias);
		const char *name = stub->symbol;

		if (chooser && chooser->start == stub->resolver + bias)
			name = chooser->value;
		spans_add(table->stubs, stub->start + bias, stub->end + bias,
			  name && *name ? name : "stub");
	}
	spans_sort(table->stubs);
}

struct symbol_table *symbol_table_create(Dwfl_Module *module, bool is_go)
{
	struct symbol_table *table = g_new(struct symbol_table, 1);
	g_autoptr(GArray) symbols = read_symbols(module);
	struct symbol last = {0};

	*table = (struct symbol_table){is_go, spans_create(), spans_create(),
				       g_hash_table_new(g_str_hash, g_str_equal)};
	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (last.name && symbol->start == last.start) {
			if (symbol->name[0] == '_' && !is_mangled(symbol->name))
				g_hash_table_insert(table->aliases, (char *)symbol->name,
						    (char *)last.name);
		} else if (last.is_label || symbol->start >= last.end) {
			last = *symbol;
			spans_add(table->functions, symbol->start, symbol->end, symbol->name);
		}
	}
	add_stubs(table, module);
	return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (!table)
		return;
	g_array_unref(table->functions);
	g_array_unref(table->stubs);
	g_hash_table_unref(table->aliases);
	g_free(table);
}

char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct code_span *function = spans_find(table->functions, address);
	const struct code_span *stub = spans_find(table->stubs, address);

	if (stub) {
		g_autofree char *name = symbol_table_display_name(table, stub->value);

		return g_strconcat(name, "@plt", NULL);
	}
	return function ? symbol_table_display_name(table, function->value) : NULL;
}

uint64_t symbol_table_size(const struct symbol_table *table, uint64_t start)
{
	const struct code_span *function = spans_find(table->functions, start);

	return function && function->start == start ? function->end - start : 0;
}

char *symbol_table_display_name(const struct symbol_table *table, const char *symbol)
{
	/* The dots in Go's names mark no clones. */
	if (table->is_go && !is_mangled(symbol))
		return g_strndup(symbol,
				 strlen(symbol) - (g_str_has_suffix(symbol, ".abi0") ? 5 : 0));

	g_autofree char *name = plain_name(symbol);
	const char *better = g_hash_table_lookup(table->aliases, name);

	return better ? plain_name(better) : g_steal_pointer(&name);
}
