/* Takes a name that needs escapes, and leaks once the test has made the file "go". */
#include <sys/prctl.h>

#include "touch.h"

FRAME void planted_leak(void)
{
	volatile char *start = fresh_memory();

	for (size_t i = 0; i < TOUCHED; i += 4096)
		start[i] = 1;
}

int main(void)
{
	prctl(PR_SET_NAME, "a\"b\\c\n\xff");
	await_go();
	planted_leak();
	pause();
	return 0;
}
