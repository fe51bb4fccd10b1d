/* Runs a program behind the back of the recorder, its parent, and then waits for the file "go". */
#include <signal.h>
#include <sys/wait.h>

#include "touch.h"

int main(int argc, char **argv)
{
	kill(getppid(), SIGSTOP);
	if (argc > 1 && fork() == 0)
		return execv(argv[1], argv + 1);
	wait(NULL);
	kill(getppid(), SIGCONT);
	await_go();
	return 0;
}
