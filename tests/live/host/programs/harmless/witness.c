/*
 * Prints all that a program could notice of how it was started, and exits with 7. Whether it has
 * the sampler goes to the file in $SEEN instead, as 1 or 0.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char text[1 << 20];

static size_t read_text(const char *path)
{
	FILE *file = fopen(path, "r");
	size_t length = file ? fread(text, 1, sizeof(text) - 1, file) : 0;

	if (file)
		fclose(file);
	text[length] = '\0';
	return length;
}

static void note_sampler(void)
{
	const char *path = getenv("SEEN");
	int copies = 0;
	FILE *seen;

	read_text("/proc/self/maps");
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		copies += strstr(line, "librssblame.so") && strstr(line, " 00000000 ");
	seen = fopen(path ? path : "seen", "a");
	if (seen) {
		fprintf(seen, "%d", copies);
		fclose(seen);
	}
}

/* As runtimes do that cannot call getauxval(). */
static bool finds_auxiliary_vector(char **past_environment)
{
	for (const unsigned long *entry = (void *)past_environment; *entry; entry += 2)
		if (*entry == AT_RANDOM)
			return entry[1] == getauxval(AT_RANDOM);
	return false;
}

int main(int count, char **arguments, char **environment)
{
	char *volatile block;

	printf("errno %d, same list %d\n", errno, environment == environ);
	for (int i = 0; i < count; i++)
		puts(arguments[i]);
	puts((const char *)getauxval(AT_EXECFN));
	while (*environment)
		puts(*environment++);
	printf("auxiliary vector %d\n", finds_auxiliary_vector(environment + 1));
	for (int fd = 0; fd < 1024; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("descriptor %d\n", fd);
	fwrite(text, 1, read_text("/proc/self/environ"), stdout);
	for (int i = 0; i < 100; i++) {
		block = malloc(i << 14);
		free(block);
	}
	note_sampler();
	return 7;
}
