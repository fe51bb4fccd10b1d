/* What a line of Python called, for a row's "via". */
#include <string.h>

#include "query/stacks/python.h"
#include "query/stacks/roles.h"
#include "trace/interpreters.h"

/* The interpreter's frames are not shown, but they tell which built-in type did the work. */
static const struct {
	const char *name, *const *prefixes;
} types[] = {
	{"list", NAMES("PyList_", "list_")},
	{"tuple", NAMES("PyTuple_", "tuple_")},
	{"dict", NAMES("PyDict_", "dict_", "dictresize", "insertdict")},
	{"set", NAMES("PySet_", "set_add", "set_update", "set_table_")},
	{"str", NAMES("PyUnicode_", "unicode_", "PyObject_Str")},
	{"bytes", NAMES("PyBytes_", "bytes_")},
	{"bytearray", NAMES("PyByteArray_", "bytearray_")},
	{"int", NAMES("PyLong_From")},
	{"float", NAMES("PyFloat_From")},
	{"deque", NAMES("deque_")},
	{"io", NAMES("io_")},
	{"thread", NAMES("PyThread_start_")},
	{"compile", NAMES("builtin_compile", "PyAST_Compile", "PyParser_", "PyPegen_")},
};

/* NumPy's C code calls each of these array_NAME. */
static const char *const array_methods[] = {
	"argsort", "astype",  "copy",	"cumsum", "fill", "flatten", "nonzero", "ravel",
	"repeat",  "reshape", "resize", "sort",	  "take", "tobytes", "tolist",	NULL,
};
static const char *const array_functions[] = {
	"arange",     "array",	  "asarray",  "concatenate", "copyto", "empty",
	"empty_like", "fromfile", "fromiter", "where",	     "zeros",  NULL,
};

/* What passes a call from Python on to native code. */
static const char *const bridge_modules[] = {"_ctypes.",  "_cffi_backend.", "libffi",
					     "_asyncio.", "_greenlet.",	    NULL};
static const char *const bridge_prefixes[] = {
	"dispatcher_vectorcall", "__Pyx_", "pybind11::", "nanobind::", "pyo3::", NULL,
};

static const char *joined(const char *first, const char *second)
{
	g_autofree char *text = g_strconcat(first, second, NULL);

	return g_intern_string(text);
}

static const char *type_of(const struct frame *frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (starts_with_any(frame->name + (*frame->name == '_'), types[i].prefixes))
			return types[i].name;
	return NULL;
}

static const char *extension_name(const struct frame *frame)
{
	const char *file = base_name(frame->module), *rest;

	if (!frame->has_symbol)
		return python_package(frame->module) ?: file;
	if (!g_str_has_prefix(file, "_multiarray_umath.") ||
	    !g_str_has_prefix(frame->name, "array_"))
		return frame->name;
	rest = frame->name + strlen("array_");
	if (g_strv_contains(array_methods, rest))
		return joined("ndarray.", rest);
	return g_strv_contains(array_functions, rest) ? joined("numpy.", rest) : frame->name;
}

static const char *import_name(const struct frame *frame, const struct frame *end)
{
	const char *package = NULL;

	for (; frame < end && !package; frame++)
		if (frame->origin >= ORIGIN_STANDARD)
			package = python_package(frame->language ? frame->file : frame->module);
	return package ? joined("import ", package) : "import";
}

/* An event loop's own frames say nothing of what it runs. */
static const struct frame *skip_event_loop(const struct frame *first, const struct frame *end)
{
	for (const struct frame *frame = end - 1; frame-- > first;)
		if (frame->language && g_str_has_suffix(frame->name, "_run") &&
		    g_str_has_suffix(frame->file, "/asyncio/events.py"))
			return frame + 1;
	return first;
}

const char *python_callee(const struct frame *frames, guint count, guint site)
{
	const struct frame *end = frames + count;
	const char *wrapper = NULL, *type = NULL, *other = NULL;

	for (const struct frame *frame = skip_event_loop(frames + site + 1, end); frame < end;
	     frame++) {
		const char *local = frame->language ? g_strrstr(frame->name, "<locals>.") : NULL;

		/* A namedtuple is made by a lambda of its own. */
		if (frame->kind == FRAME_LABEL || frame->is_part ||
		    (frame->origin == ORIGIN_GLUE && g_str_has_suffix(frame->name, "<lambda>")))
			continue;
		if (frame->language && python_is_importer(frame))
			return wrapper ?: import_name(frame, end);
		if (frame->language && !local)
			return python_function(frame);
		if (local)
			wrapper = wrapper ?: local + strlen("<locals>.");
		else if (frame->origin == ORIGIN_INTERPRETER)
			type = type ?: type_of(frame);
		else if (starts_with_any(base_name(frame->module), bridge_modules) ||
			 starts_with_any(frame->name, bridge_prefixes))
			continue;
		else if (frame_role(frame) >= ROLE_LIBRARY && (frame->has_symbol || *frame->module))
			return wrapper ?: extension_name(frame);
		else if (frame->has_symbol && frame_role(frame) != ROLE_ENTRY)
			other = other ?: frame->name;
	}
	return wrapper ?: type ?: other;
}
