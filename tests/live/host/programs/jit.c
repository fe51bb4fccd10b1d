/* Runs generated code at one address under two names. With an argument its perf map is a FIFO. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "touch.h"

FRAME void fill(void)
{
	touch();
}

int main(int argc, char **argv)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
	void *code = mmap(NULL, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *const names[] = {"first_jitted", "second_jitted"};
	char path[64];

	(void)argv;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	if (argc > 1 && mkfifo(path, 0600) != 0)
		err(1, "%s", path);

	FILE *map = fopen(path, "w+");

	if (!map || code == MAP_FAILED)
		err(1, "%s", path);
	memcpy(code, call, sizeof(call));
	for (volatile int i = 0; i < 2; i++) {
		fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(call), names[i]);
		fflush(map);
		((void (*)(void (*)(void)))code)(fill);
	}
	printf("%s", path);
	return 0;
}
