/* embed LIBRARY ARGUMENT...: runs Python from a library, after it has used up the first keys. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	pthread_key_t key;
	int (*run)(int, char **);

	for (int i = 0; i < 40; i++)
		pthread_key_create(&key, NULL);
	run = (int (*)(int, char **))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
	exit(run(argc - 2, argv + 2));
}
