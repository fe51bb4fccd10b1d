/* Processes that wait for SIGUSR1, and then have a child touch a MiB. */
#include "support/workload.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

WRITER(worker_writer)

static void work_when_told(void)
{
	sigset_t told;
	int number;

	sigemptyset(&told);
	sigaddset(&told, SIGUSR1);
	sigprocmask(SIG_BLOCK, &told, NULL);
	dprintf(STDOUT_FILENO, "waiting %d\n", getpid());
	MUST(sigwait(&told, &number) == 0);
	IN_CHILD(worker_writer(area(MIB), MIB));
}

SCENARIO(alone)
{
	work_when_told();
}

SCENARIO(renamed)
{
	MUST(prctl(PR_SET_NAME, "other") == 0);
	work_when_told();
}

/* The worker is a grandchild. */
SCENARIO(serve)
{
	IN_CHILD(IN_CHILD(work_when_told()));
}

SCENARIO(detach)
{
	MUST(daemon(1, 1) == 0);
	work_when_told();
}
