/* Finds what the exported wrappers stand in front of. */
#include "heap/sampler/entries.h"

struct target targets[ENTRY_COUNT];
uint8_t targets_found;

void target_set(enum entry entry, const struct module *module, const ElfW(Sym) * symbol)
{
	const ElfW(Sym) *usable_size = module_function(module, "malloc_usable_size");

	if (usable_size)
		targets[entry].usable_size =
			(size_t(*)(uintptr_t))module_address(module, usable_size);
	targets[entry].function = (entry_function *)module_address(module, symbol);
}

static void find_in(const struct module *module)
{
	for (int entry = 0; entry < GLIBC_ENTRY_COUNT; entry++) {
		const ElfW(Sym) *symbol = module_function(module, entry_points[entry].name);

		if (symbol && !targets[entry].function)
			target_set(entry, module, symbol);
	}
}

void targets_find(void)
{
	struct module module = {0};

	while (module_next(&module) && !module_is_self(&module))
		continue;
	/* Nothing behind libc can matter, since it has them all. */
	while (module.map && !module_is_libc(&module) && module_next(&module))
		if (!module_is_sampler(&module))
			find_in(&module);
	targets_found = 1;
}
