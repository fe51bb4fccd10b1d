/*
 * Loads, runs and unloads each plugin, and prints where it was. With a leading "-" it deletes the
 * plugin and itself, and waits for the file "go" before the run.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "touch.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *path = argv[i] + (argv[i][0] == '-');
		void *plugin = dlopen(path, RTLD_LAZY);

		if (!plugin)
			errx(1, "%s", dlerror());

		int (*run)(void) = dlsym(plugin, "run");

		if (path != argv[i]) {
			unlink(path);
			unlink(argv[0]);
			await_go();
		}
		printf("%p\n", (void *)run);
		run();
		dlclose(plugin);
	}
	return 0;
}
