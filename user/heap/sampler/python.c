/* Finds CPython in the process, hooks pymalloc, and hides the hook from what would notice it. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "heap/exec/handover.h"
#include "heap/sampler/editor.h"
#include "heap/sampler/python_data.h"
#include "python.h"

/* The start of glibc's struct dl_find_object, which older headers lack. */
struct found_object {
	uint64_t flags, start, end;
	const struct link_map *map;
	uint64_t more[16];
};

static int (*find_object)(uintptr_t address, struct found_object *found); /* from glibc 2.35 */
static int (*next_setclock)(pthread_condattr_t *attributes, clockid_t clock);

/* Of the one Python that has the hook. */
static uintptr_t hooked_runtime;
static uintptr_t *statistics_place, statistics_method, statistics_function, name_function;

/* These three work only while they find pymalloc's own functions in place. */
static uintptr_t call_without_hook(int count, uintptr_t function, uintptr_t a, uintptr_t b)
{
	pymalloc_pause(count);

	uintptr_t result = ((uintptr_t(*)(uintptr_t, uintptr_t))function)(a, b);

	pymalloc_resume();
	return result;
}

static uintptr_t wrap_statistics_method(uintptr_t module, uintptr_t arguments)
{
	return call_without_hook(PY_MALLOC + 1, statistics_method, module, arguments);
}

static uintptr_t wrap_statistics_function(uintptr_t file)
{
	return call_without_hook(PY_MALLOC + 1, statistics_function, file, 0);
}

static uintptr_t wrap_name_function(void)
{
	return call_without_hook(PY_FUNCTIONS, name_function, 0, 0);
}

static uintptr_t address_of(const struct module *module, const char *name)
{
	const ElfW(Sym) *symbol = module_function(module, name);

	return symbol ? module_address(module, symbol) : 0;
}

/* Only extensions and ctypes call these by name, and they are loaded later. */
static void move_symbol(const struct module *module, const char *name, uintptr_t *original,
			uintptr_t wrapper)
{
	ElfW(Sym) *symbol = module_function(module, name);
	struct editor editor = {0};

	if (!symbol || module_address(module, symbol) == wrapper)
		return;
	*original = module_address(module, symbol);
	editor_write(&editor, &symbol->st_value, wrapper - module->map->l_addr);
	editor_close(&editor);
}

static void hide_hook(const struct module *module)
{
	if (*statistics_place != (uintptr_t)wrap_statistics_method) {
		statistics_method = *statistics_place;
		*statistics_place = (uintptr_t)wrap_statistics_method;
	}
	move_symbol(module, "_PyObject_DebugMallocStats", &statistics_function,
		    (uintptr_t)wrap_statistics_function);
	move_symbol(module, "_PyMem_GetCurrentAllocatorName", &name_function,
		    (uintptr_t)wrap_name_function);
}

/* Py_Version came with 3.11, and PyCMethod_New with 3.9. */
static bool has_known_version(const struct module *module)
{
	const unsigned long *version = (const unsigned long *)address_of(module, "Py_Version");

	return version ? *version >> 16 <= (3 << 8 | PYTHON_LAST_MINOR)
		       : address_of(module, "PyCMethod_New");
}

static bool find_module(uintptr_t address, struct module *module)
{
	struct found_object found;

	if (!find_object || find_object(address, &found))
		return false;
	module_read(module, found.map);
	return true;
}

/* After dlclose(), another may have its turn. */
static bool has_hooked_python(void)
{
	struct module module;

	return hooked_runtime &&
	       (!find_object || (find_module(hooked_runtime, &module) &&
				 address_of(&module, "_PyRuntime") == hooked_runtime));
}

static bool adopt(const struct module *module, char *const *environment)
{
	const char *statistics = environment_value(environment, "PYTHONMALLOCSTATS");
	struct pymalloc found = {0};
	enum python_hook hook = HOOK_STATISTICS;

	if (!has_known_version(module))
		hook = HOOK_UNKNOWN_VERSION;
	else if (!statistics || !*statistics)
		hook = python_data_search(module, &found, &statistics_place);
	/* Only an arena shows that the hook is in use. */
	sampler_report(SAMPLER_ARENA, 0, 0, hook == HOOK_ON ? HOOK_REMOVED : hook);
	pymalloc = found;
	hooked_runtime = hook == HOOK_ON ? address_of(module, "_PyRuntime") : 0;
	return hooked_runtime;
}

/* False if they have a hook already: ours, or another's that may call ours. */
static bool hook_arenas(const struct module *module)
{
	typedef void arena_access(struct arena_allocator *);
	arena_access *get = (arena_access *)address_of(module, "PyObject_GetArenaAllocator");
	arena_access *set = (arena_access *)address_of(module, "PyObject_SetArenaAllocator");
	struct arena_allocator arenas;

	if (!get || !set)
		return false;
	get(&arenas);
	if (!pymalloc.arenas.allocate)
		pymalloc.arenas = arenas;
	if (arenas.allocate != pymalloc.arenas.allocate)
		return false;
	arenas.allocate = pymalloc_new_arena;
	set(&arenas);
	return true;
}

static void hook_if_python(const struct module *module, char *const *environment, bool with_arenas)
{
	static bool is_busy;
	uintptr_t runtime = address_of(module, "_PyRuntime");
	int saved_errno = errno;

	/* A program that embeds Python may have a copy of that variable. */
	if (!runtime || !address_of(module, "PyObject_Malloc") ||
	    __atomic_load_n(&sampler_state.sampling, __ATOMIC_ACQUIRE) != SAMPLING_ON ||
	    __atomic_exchange_n(&is_busy, true, __ATOMIC_ACQUIRE))
		return;
	if ((runtime == hooked_runtime || (!has_hooked_python() && adopt(module, environment))) &&
	    (!with_arenas || hook_arenas(module))) {
		hide_hook(module);
		pymalloc_hook();
	}
	__atomic_store_n(&is_busy, false, __ATOMIC_RELEASE);
	errno = saved_errno;
}

static void *next_function(const char *name)
{
	struct module module = {0};
	const ElfW(Sym) * symbol;

	while (module_next(&module) && !module_is_self(&module))
		continue;
	symbol = module.map ? module_next_with(&module, name) : NULL;
	return symbol ? (void *)module_address(&module, symbol) : NULL;
}

void python_start(char *const *environment)
{
	next_setclock = next_function("pthread_condattr_setclock");
	find_object = next_function("_dl_find_object");
	/* A call into Python from here would be blamed for the first pages of its code. */
	for (struct module module = {0}; module_next(&module);)
		hook_if_python(&module, environment, !find_object);
}

/*
 * Python calls this once as its runtime starts, before it has any object, and few other programs
 * do. That brings us one that came by dlopen(), and from 3.12 one whose second start has reset its
 * allocators. Finding the caller takes none of the loader's locks.
 */
EXPORTED int pthread_condattr_setclock(pthread_condattr_t *attr, clockid_t clock_id)
{
	struct module module;

	if (find_module((uintptr_t)__builtin_return_address(0), &module))
		hook_if_python(&module, environ, true);
	if (!next_setclock)
		next_setclock = next_function(__func__);
	return next_setclock(attr, clock_id);
}
