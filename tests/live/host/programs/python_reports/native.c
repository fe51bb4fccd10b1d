/* A library of the user's, and with EMBED a program that has Python linked in. */
#ifdef EMBED
#include <Python.h>
#endif
#include <stdlib.h>
#include <string.h>

void *kept;

void grow(int size)
{
	kept = memset(malloc(size), 1, size);
}

void go_wrong(void)
{
	*(volatile char *)kept = 1;
}

#ifdef EMBED
static PyObject *host_grow(PyObject *module, PyObject *size)
{
	grow((int)PyLong_AsLong(size));
	return Py_NewRef(module);
}

int main(int argc, char **argv)
{
	static PyMethodDef methods[] = {{"grow", host_grow, METH_O, NULL}, {0}};

	Py_Initialize();
	PyModule_AddFunctions(PyImport_AddModule("__main__"), methods);
	return PyRun_SimpleString(argv[argc - 1]);
}
#endif
