/* Why a program gets no heap sampler, and the environment of one that does. */
#include <elf.h>
#include <glib/gstdio.h>
#include <string.h>

#include "heap/exec/check.h"
#include "heap/exec/files.h"
#include "heap/exec/thread_status.h"
#include "unit.h"

static struct handover handover = {.mean = 4096, .seed = UINT64_MAX - 1, .path = "/bin/true"};
static char *program, *copy;
static gsize program_size;

static struct file_identity identify(const char *path)
{
	struct stat status;

	assert_true(path_status(path, &status));
	return identity_of(&status);
}

static int read_program(void **state G_GNUC_UNUSED)
{
	struct thread_status thread;

	assert_true(thread_status_read(&thread));
	handover.filters = thread.filters;
	handover.library = identify(handover.path);
	handover.loader = identify(ARCH_GLIBC_LOADER);
	copy = g_strdup("/var/tmp/rssblame-test-XXXXXX");
	close(g_mkstemp(copy));
	return !g_file_get_contents("/bin/true", &program, &program_size, NULL);
}

static int drop_program(void **state G_GNUC_UNUSED)
{
	g_unlink(copy);
	g_free(copy);
	g_free(program);
	return 0;
}

static enum sampling check(const char *file, char *variable)
{
	char path[EXEC_PATH_BYTES], *environment[] = {variable, NULL};

	return exec_check(&handover, &(struct exec_plan){file, .environment = environment}, path);
}

static enum sampling check_bytes(const char *bytes, gssize size, mode_t mode)
{
	assert_true(g_file_set_contents_full(copy, bytes, size, 0, 0, NULL));
	assert_int_equal(chmod(copy, mode), 0);
	return check(copy, NULL);
}

static void replace(const char *text, const char *other)
{
	memcpy(memmem(program, program_size, text, strlen(text)), other, strlen(other) + 1);
}

#define assert_program(verdict) assert_int_equal(check_bytes(program, program_size, 0755), verdict)
#define PROGRAM_TEST(name) cmocka_unit_test_setup_teardown(name, read_program, drop_program)

TEST(the_mode_and_the_environment_count)
{
	assert_program(SAMPLING_ON);
	assert_int_equal(check_bytes(program, program_size, 04755), SAMPLING_PRIVILEGED);
	assert_int_equal(check_bytes(program, program_size, 0644), SAMPLING_NONE);
	assert_int_equal(check("/nonexistent", NULL), SAMPLING_NONE);
	assert_int_equal(check("/", NULL), SAMPLING_NONE);
	assert_int_equal(check(ARCH_GLIBC_LOADER, NULL), SAMPLING_UNSURE);
	assert_int_equal(check("/bin/true", "LD_PRELOAD=a.so /lib/libtsan.so.2"),
			 SAMPLING_INSTRUMENTED);
	assert_int_equal(check("/bin/true", "LD_DEBUG=all"), SAMPLING_UNSURE);
	assert_int_equal(check("/bin/true", "LD_DEBUGGER=all"), SAMPLING_ON);
	handover.library.inode++;
	assert_program(SAMPLING_UNAVAILABLE);
}

TEST(each_part_of_a_program_has_its_reason)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)program;
	Elf64_Phdr *segments = (Elf64_Phdr *)(program + header->e_phoff);

	replace("libc.so.6", "libd.so.6");
	assert_program(SAMPLING_UNSURE);
	replace("libd.so.6", "libasan.8");
	assert_program(SAMPLING_INSTRUMENTED);
	replace(ARCH_GLIBC_LOADER, "/bin/sh");
	assert_program(SAMPLING_FOREIGN);
	for (int i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_INTERP)
			segments[i].p_type = PT_NULL;
	assert_program(SAMPLING_STATIC);
	header->e_ident[EI_CLASS] = ELFCLASS32;
	assert_program(SAMPLING_FOREIGN);
}

TEST(a_program_that_is_cut_short_is_refused)
{
	for (gsize size = 0; size < 8192; size += 61)
		assert_int_not_equal(check_bytes(program, size, 0755), SAMPLING_ON);
}

TEST(a_script_is_as_good_as_its_interpreter)
{
	g_autofree char *itself = g_strconcat("#!", copy, NULL);
	g_autofree char *slashes = g_strnfill(300, '/');
	g_autofree char *too_long = g_strconcat("#!", slashes, "bin/true\n", NULL);

	assert_int_equal(check_bytes("#!/bin/true", -1, 0755), SAMPLING_ON);
	assert_int_equal(check_bytes("#! \t/bin/true -x\n", -1, 0755), SAMPLING_ON);
	assert_int_equal(check_bytes("#!/bin/true\r\n", -1, 0755), SAMPLING_UNSURE);
	assert_int_equal(check_bytes("#!\n/bin/true", -1, 0755), SAMPLING_UNSURE);
	assert_int_equal(check_bytes(itself, -1, 0755), SAMPLING_UNSURE);
	assert_int_equal(check_bytes(too_long, -1, 0755), SAMPLING_UNSURE);
}

TEST(the_handover_follows_the_programs_own_entries)
{
	char *own[] = {"LD_PRELOAD=ignored.so", "LD_PRELOAD=:a.so /b/" SAMPLER_FILE "::c.so", NULL};
	g_autofree void *space = g_malloc(handover_size(own));
	char **entries = handover_add(&handover, own, space);
	struct handover received;

	assert_int_equal(strings_count(entries), 4);
	assert_memory_equal(entries, own, 2 * sizeof(*own));
	assert_string_equal(entries[2], "LD_PRELOAD=/bin/true:a.so:c.so");
	assert_true(handover_read(entries[3], &received));
	assert_memory_equal(&received, &handover, sizeof(handover));
	assert_false(handover_read(HANDOVER_VARIABLE "=abc", &received));
	assert_int_equal(check("/bin/true", entries[3]), SAMPLING_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PROGRAM_TEST(the_mode_and_the_environment_count),
		PROGRAM_TEST(each_part_of_a_program_has_its_reason),
		PROGRAM_TEST(a_program_that_is_cut_short_is_refused),
		PROGRAM_TEST(a_script_is_as_good_as_its_interpreter),
		PROGRAM_TEST(the_handover_follows_the_programs_own_entries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
