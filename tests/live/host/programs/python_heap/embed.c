/*
 * embed LIBRARY STEP...: embeds the Python in LIBRARY, which it may be linked with. A step is one
 * of the words below, or else Python code to run.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { MEMORY = 1, OBJECTS };

struct allocator {
	void *context;
	void *(*malloc)(void *, size_t);
	void *(*calloc)(void *, size_t, size_t);
	void *(*realloc)(void *, void *, size_t);
	void (*free)(void *, void *);
};

static void *python;
static struct allocator below;

#define CALL(name, ...) ((long (*)())dlsym(python, #name))(__VA_ARGS__)

static void *wrap_malloc(void *context, size_t size)
{
	return below.malloc(context, size);
}

static void wrap_allocators(void)
{
	struct allocator wrapped;

	CALL(PyMem_GetAllocator, OBJECTS, &below);
	wrapped = below;
	wrapped.malloc = wrap_malloc;
	CALL(PyMem_SetAllocator, MEMORY, &wrapped);
	CALL(PyMem_SetAllocator, OBJECTS, &wrapped);
}

/* Reads PYTHONMALLOC. The result is a PyStatus, and the argument a PyPreConfig. */
static void preinitialize(void)
{
	struct status {
		long words[4];
	};
	int config[32];

	CALL(PyPreConfig_InitPythonConfig, config);
	((struct status(*)(int *))dlsym(python, "Py_PreInitialize"))(config);
}

int main(int count, char **arguments)
{
	for (int i = 2; i < count; i++) {
		const char *step = arguments[i];

		if (!python && !(python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL)))
			return puts(dlerror()), 1;
		if (!strcmp(step, "preinitialize"))
			preinitialize();
		else if (!strcmp(step, "wrap"))
			wrap_allocators();
		else if (!strcmp(step, "start"))
			CALL(Py_Initialize);
		else if (!strcmp(step, "stop"))
			CALL(Py_Finalize);
		else if (!strcmp(step, "close"))
			python = dlclose(python) ? python : NULL;
		else if ((int)CALL(PyRun_SimpleStringFlags, step, NULL))
			return 1;
	}
	return 0;
}
