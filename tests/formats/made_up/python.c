/* A Python program, whose names and files are hostile in part. */
#include "traces.h"

static uint32_t interpreter, scripts;

static uint32_t call_in(uint32_t in, uint32_t parent, const char *function, const char *file,
			uint32_t line)
{
	module = in;
	return call(parent, function, file, line);
}

/* Through `way`, one of the interpreter's functions. */
static uint32_t run(uint32_t parent, const char *way, const char *function, const char *file,
		    uint32_t line)
{
	parent = call_in(interpreter, parent, way, "", 0);
	parent = call_in(interpreter, parent, "_PyEval_EvalFrameDefault", "", 0);
	return call_in(scripts, parent, function, file, line);
}

void python(void)
{
	struct process app = start(NULL, 100, "python3");
	uint32_t extension = module, top, stacks[6];

	interpreter = trace_write_module(
		writer, &(struct trace_module){"/usr/bin/python3.11", "", "Python 3.11", ""});
	scripts = trace_write_module(writer, &(struct trace_module){.path = PYTHON_MODULE});
	top = run(0, "Py_RunMain", "<module>", "/srv/etl.py", 20);
	stacks[0] = run(top, "PyObject_Call", "remember", "/srv/etl.py", 7);
	stacks[1] = run(top, "PyObject_Vectorcall", "remember", "/srv/etl.py", 7);
	stacks[2] = call_in(extension, run(top, "PyObject_Call", "remember", "/srv/etl.py", 8),
			    "grow", "grow.c", 3);
	stacks[3] = run(top, "PyEval_EvalCode", "<module>", "/srv/a/__init__.py", 1);
	stacks[4] = run(top, "PyEval_EvalCode", "<module>", "/srv/b/__init__.py", 1);
	stacks[5] = run(top, "PyObject_Call", MARKUP, "/srv/semi;\033[2J\n<img src=x>\xff 1", 2);
	map(&app, top, 0, 256 * G_N_ELEMENTS(stacks), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++) {
		now += MILLISECOND;
		fill(&app, stacks[i], 256 * i, 256);
	}
	now += MILLISECOND;
}
