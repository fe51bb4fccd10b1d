/* Runs a program, and then waits for the file "go". */
#include <sys/wait.h>

#include "touch.h"

int main(int argc, char **argv)
{
	if (argc > 1 && fork() == 0)
		return execv(argv[1], argv + 1);
	wait(NULL);
	await_go();
	return 0;
}
