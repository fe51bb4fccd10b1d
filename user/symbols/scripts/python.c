/* CPython: telling its version, and reading its tables of lines. */
#include "python.h"

#include <glib.h>

#include "symbols/scripts/language.h"
#include "trace/records.h"

#define LOOP_FUNCTION "_PyEval_EvalFrameDefault"
#define LEVEL_CANDIDATE 0xc

static bool defines(const struct symbol_source *source, const char *name)
{
	Elf64_Sym symbol;

	return symbol_source_find(source, name, &symbol);
}

/* As PY_VERSION_HEX, or 0. Before 3.11 only a function that came with a version tells it. */
static uint32_t read_version(const struct symbol_source *source)
{
	uint32_t version;

	if (symbol_source_read(source, "Py_Version", &version, sizeof(version)))
		return version;
	if (defines(source, "PyFrame_GetLasti")) /* 3.11, whose linker dropped the variable */
		return 0;
	if (defines(source, "Py_NewRef"))
		return 0x030a00f0;
	return defines(source, "PyCMethod_New") ? 0x030900f0 : 0;
}

static const char *why_unread(const struct symbol_source *source, uint32_t version)
{
	unsigned minor = version >> 16 & 0xff;

	if (!defines(source, python_language.symbol))
		return "it was linked in without its symbols";
	if (version >> 24 != 3 || minor < PYTHON_FIRST_MINOR || minor > PYTHON_LAST_MINOR)
		return "only versions 3." G_STRINGIFY(PYTHON_FIRST_MINOR) " to 3." G_STRINGIFY(
			PYTHON_LAST_MINOR) " are known";
	if ((version >> 4 & 0xf) < LEVEL_CANDIDATE)
		return "it is an alpha or beta release";
	if (defines(source, "_Py_MergeZeroLocalRefcount"))
		return "it is a free-threaded build";
	return defines(source, "PyModule_Create2TraceRefs") ? "it was built with Py_TRACE_REFS"
							    : NULL;
}

static void identify(struct interpreter *interpreter, const struct symbol_source *source)
{
	uint32_t version = read_version(source);
	Elf64_Sym loop;

	interpreter->version = version >> 16 & 0xff;
	interpreter->unread = why_unread(source, version);
	g_snprintf(interpreter->name, sizeof(interpreter->name),
		   version ? "Python %u.%u" : "Python", version >> 24, interpreter->version);
	if (symbol_source_find(source, LOOP_FUNCTION, &loop)) {
		interpreter->loop = loop.st_value;
		interpreter->loop_size = loop.st_size;
	}
}

/* Pairs of steps, in bytes and in lines. On 3.9 the line changes after those bytes, not before. */
static int64_t line_from_pairs(bool is_3_9, struct byte_reader table, int64_t line,
			       int64_t position)
{
	for (uint64_t pair; read_fixed(&table, 2, &pair);) {
		int8_t step = (int8_t)(pair >> 8);
		bool has_line = is_3_9 || step != INT8_MIN;

		position -= (uint8_t)pair;
		if (is_3_9 && position < 0)
			return line;
		line += has_line ? step : 0;
		if (position < 0)
			return has_line ? line : 0;
	}
	return is_3_9 ? line : 0;
}

/* Six bits in each byte, lowest first, and the sign in the lowest bit of all. */
static int64_t read_signed(struct byte_reader table)
{
	uint64_t value = 0, byte = 0x40;

	for (unsigned shift = 0; shift < 36 && (byte & 0x40) && read_fixed(&table, 1, &byte);
	     shift += 6)
		value |= (byte & 0x3f) << shift;
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11 on. An entry starts with the only byte that has its top bit set. */
static int64_t line_from_locations(struct byte_reader table, int64_t line, int64_t position)
{
	enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15 };

	for (uint64_t first; read_fixed(&table, 1, &first);) {
		int form = (int)(first >> 3 & 15);

		if (!(first & 0x80))
			continue;
		if (form >= SAME_LINE && form != NO_LOCATION)
			line += form < NO_COLUMNS ? form - SAME_LINE : read_signed(table);
		position -= 2 * (int64_t)((first & 7) + 1);
		if (position < 0)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

/* A position is in bytes of bytecode. */
static int64_t line_at(unsigned minor, struct byte_reader table, int64_t line, int64_t position)
{
	if (position < 0)
		return line;
	return minor >= 11 ? line_from_locations(table, line, position)
			   : line_from_pairs(minor == 9, table, line, position);
}

const struct language python_language = {
	.module = PYTHON_MODULE,
	.unread = PYTHON_UNREAD_LABEL,
	.deeper = PYTHON_DEEPER_LABEL,
	.symbol = "PyEval_EvalFrameEx",
	.section = ".PyRuntime",
	.identify = identify,
	.line_at = line_at,
};
