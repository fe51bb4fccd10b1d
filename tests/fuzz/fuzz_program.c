/* A file that is about to be run: the input itself, or a real program that the input damages. */
#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "heap/exec/files.h"
#include "heap/exec/program_check.h"

/* It counts from the start of the program or from its end, as the check reads near both. */
struct damage {
	int16_t offset;
	uint8_t bytes[2];
};

static void check(const void *bytes, size_t size)
{
	int fd = memfd_create("program", 0);
	char path[DESCRIPTOR_PATH_BYTES];
	struct stat loader;

	g_assert_true(write(fd, bytes, size) == (ssize_t)size && !stat(ARCH_GLIBC_LOADER, &loader));
	descriptor_path(path, fd);
	g_assert_cmpint(program_check(path, false, identity_of(&loader)), <, SAMPLING_COUNT);
	/* It has closed what it opened, and nothing else. */
	g_assert_true(dup(fd) == fd + 1 && !close(fd + 1) && !close(fd));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *program = NULL;
	struct damage damage;
	gsize length;

	check(data, size);
	g_assert_true(g_file_get_contents("/bin/true", &program, &length, NULL));
	for (size_t at = 0; at + sizeof(damage) <= size; at += sizeof(damage)) {
		size_t places = length - sizeof(damage.bytes);

		memcpy(&damage, data + at, sizeof(damage));
		memcpy(program + (places + damage.offset) % places, damage.bytes,
		       sizeof(damage.bytes));
	}
	check(program, length);
	return 0;
}
