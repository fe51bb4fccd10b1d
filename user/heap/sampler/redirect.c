/*
 * Programs tell which allocator they have by whether names such as mallocx or tc_malloc exist, so
 * the sampler must not export those. Nor operator new, which may be the program's own, or come
 * later with a plug-in. Where an allocator defines such a name, its symbol and the references
 * that are bound already are changed to lead to the wrapper.
 */
#include "heap/sampler/editor.h"
#include "heap/sampler/entries.h"

struct redirection {
	struct editor editor;
	uintptr_t lowest, highest; /* of the allocators' entry points */
};

/* For a module ahead of libc. Behind it, a malloc is never called. */
static bool is_allocator(const struct module *module)
{
	return !module_is_sampler(module) && module_function(module, "malloc");
}

static bool next_allocator(struct module *module)
{
	while (module_next(module) && !module_is_libc(module))
		if (is_allocator(module))
			return true;
	return false;
}

static void add_targets(struct redirection *work, const struct module *allocator)
{
	for (int entry = 0; entry < ENTRY_COUNT; entry++) {
		const ElfW(Sym) *symbol = module_function(allocator, entry_points[entry].name);

		if (!symbol)
			continue;
		if (!targets[entry].function)
			target_set(entry, allocator, symbol);

		uintptr_t address = (uintptr_t)targets[entry].function;

		work->lowest = address < work->lowest ? address : work->lowest;
		work->highest = address > work->highest ? address : work->highest;
	}
}

/* It may not, if the program replaces that function. */
static bool binds_to_target(enum entry entry)
{
	struct module module = {0};
	const ElfW(Sym) * symbol;

	while ((symbol = module_next_with(&module, entry_points[entry].name)))
		if (!module_is_sampler(&module))
			return module_address(&module, symbol) ==
			       (uintptr_t)targets[entry].function;
	return false;
}

struct reference {
	uintptr_t *slot;
	const char *name;
	bool may_be_lazy, from_allocator;
};

static void rebind(struct editor *editor, const struct reference *reference)
{
	int entry = 0;

	while (entry < ENTRY_COUNT && !same_name(reference->name, entry_points[entry].name))
		entry++;
	if (entry == ENTRY_COUNT || !targets[entry].function)
		return;

	uintptr_t target = (uintptr_t)targets[entry].function;
	uintptr_t wrapper = (uintptr_t)entry_points[entry].wrapper;

	/* An allocator's calls to itself would count a block twice. A second free does no harm. */
	if (reference->from_allocator && entry_points[entry].effect != RELEASES) {
		if ((reference->may_be_lazy || *reference->slot == wrapper) &&
		    binds_to_target(entry))
			editor_write(editor, reference->slot, target);
	} else if (*reference->slot == target) {
		editor_write(editor, reference->slot, wrapper);
	}
}

static void rebind_table(struct redirection *work, const struct module *module, bool allocator,
			 bool plt)
{
	const ElfW(Rela) *table = module_pointer(module, plt ? DT_JMPREL : DT_RELA);
	size_t count = module_value(module, plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof(*table);

	/* Those that name no symbol come first, and are most. */
	for (size_t i = plt ? 0 : module_value(module, DT_RELACOUNT); i < count; i++) {
		size_t index = ELF64_R_SYM(table[i].r_info);
		const ElfW(Sym) *symbol = &module->symbols[index];
		uintptr_t *slot = (uintptr_t *)(module->map->l_addr + table[i].r_offset);

		if (index && ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT &&
		    (allocator || (*slot >= work->lowest && *slot <= work->highest)))
			rebind(&work->editor,
			       &(struct reference){slot, module->strings + symbol->st_name, plt,
						   allocator});
	}
}

static void rebind_all(struct redirection *work)
{
	struct module module = {0};
	bool ahead_of_libc = true;

	while (module_next(&module)) {
		ahead_of_libc = ahead_of_libc && !module_is_libc(&module);

		bool allocator = ahead_of_libc && is_allocator(&module);

		rebind_table(work, &module, allocator, false);
		rebind_table(work, &module, allocator, true);
	}
}

/* For lazy binding, dlsym() and dlopen(). */
static void move_symbol(struct editor *editor, const struct module *module, enum entry entry)
{
	ElfW(Sym) *symbol = module_function(module, entry_points[entry].name);

	if (!symbol || module_address(module, symbol) != (uintptr_t)targets[entry].function)
		return;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		editor->failed = true;
	editor_write(editor, &symbol->st_value,
		     (uintptr_t)entry_points[entry].wrapper - module->map->l_addr);
}

/*
 * A plug-in loaded with RTLD_DEEPBIND, or Python's ctypes, looks in libc first, and what it freed
 * would seem to leak. That is rare, so a failure here is no reason not to sample.
 */
static void redirect_libc(void)
{
	struct editor editor = {0};

	for (struct module module = {0}; module_next(&module);) {
		if (module_is_libc(&module)) {
			move_symbol(&editor, &module, ENTRY_free);
			move_symbol(&editor, &module, ENTRY_realloc);
		}
	}
	editor_close(&editor);
}

bool redirect_allocators(void)
{
	struct redirection work = {.lowest = UINTPTR_MAX};

	for (struct module allocator = {0}; next_allocator(&allocator);)
		add_targets(&work, &allocator);
	if (work.highest)
		rebind_all(&work);
	for (struct module allocator = {0}; next_allocator(&allocator);)
		for (int entry = 0; entry < ENTRY_COUNT; entry++)
			move_symbol(&work.editor, &allocator, entry);
	editor_close(&work.editor);
	redirect_libc();
	return !work.editor.failed;
}
