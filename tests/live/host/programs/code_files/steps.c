/* Does what its arguments say, in order. Each is a word, or a word, a colon and a value. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "../touch.h"

#define PAGE 4096UL

typedef void toucher(volatile char *memory, long size);

void move_code(void *within, const char *how);

static void *library;
static toucher *entry;

FRAME void own_fill(volatile char *memory, long size)
{
	for (long i = 0; i < size; i += PAGE)
		memory[i] = 2;
}

/* As Android's loader does. */
static void load_member(int archive, off_t base)
{
	char *image = mmap(NULL, 4 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	Elf64_Ehdr *header = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, archive, base);
	Elf64_Phdr *segment = (void *)((char *)header + header->e_phoff);

	for (int i = 0; i < header->e_phnum; i++, segment++) {
		size_t skew = segment->p_vaddr % PAGE;

		if (segment->p_type == PT_LOAD)
			(void)mmap(image + segment->p_vaddr - skew, segment->p_filesz + skew,
				   PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
				   MAP_PRIVATE | MAP_FIXED, archive,
				   base + (off_t)(segment->p_offset - skew));
	}
	entry = (toucher *)(image + header->e_entry);
}

/* Puts other code where the library's entry is, or was. */
static void generate_code(int is_sealed)
{
	char *page = (char *)entry - (size_t)entry % PAGE;

	if (mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page)
		err(1, "mmap");
	memcpy((void *)entry, (void *)own_fill, 128);
	if (is_sealed)
		mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

static void fork_and_wait(void)
{
	int status;

	if (fork() && wait(&status) > 0)
		exit(status != 0);
}

FRAME void step(const char *word, const char *value)
{
	if (!strcmp(word, "open")) {
		library = dlopen(value, RTLD_NOW);
		entry = library ? (toucher *)dlsym(library, "run") : NULL;
	} else if (!strcmp(word, "close")) {
		dlclose(library);
	} else if (!strcmp(word, "member")) {
		load_member(open("archive", O_RDONLY), strtol(value, NULL, 0));
	} else if (!strcmp(word, "own")) {
		entry = own_fill;
	} else if (!strcmp(word, "move")) {
		move_code((void *)entry, value);
	} else if (!strcmp(word, "generate") && entry) {
		generate_code(!strcmp(value, "sealed"));
	} else if (!strcmp(word, "fork")) {
		fork_and_wait();
	} else if (!strcmp(word, "map")) {
		(void)*(volatile char *)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE,
					     open(value, O_RDONLY), 0);
	} else if (!strcmp(word, "chroot")) {
		if (chroot(value))
			err(1, "chroot");
	} else if (!strcmp(word, "run") && entry) {
		entry(fresh_memory(), TOUCHED);
	} else if (strcmp(word, "sh") != 0 || system(value)) { /* NOLINT(cert-env33-c) */
		errx(1, "%s failed", word);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		const char *word = strsep(&value, ":");

		step(word, value ? value : "");
	}
	return 0;
}
