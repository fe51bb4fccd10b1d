/* A library that replaces another file's code with a copy, in one of several ways. */
#include <err.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL
#define HUGE_PAGE (2UL << 20)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define RUNNABLE (PROT_READ | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

struct code {
	char *start;
	size_t size;
};

void move_code(void *within, const char *how);

static int find_segment(struct dl_phdr_info *file, size_t size, void *data)
{
	struct code *code = data;

	for (int i = 0; size && i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
		size_t into = (size_t)code->start - file->dlpi_addr - segment->p_vaddr;
		size_t skew = segment->p_vaddr % PAGE;

		if (segment->p_type == PT_LOAD && into < segment->p_memsz) {
			code->start -= into + skew;
			code->size = (segment->p_memsz + skew + PAGE - 1) / PAGE * PAGE;
			return 1;
		}
	}
	return 0;
}

static void *replace(struct code code, int protection, int flags, int fd)
{
	if (mmap(code.start, code.size, protection, flags | MAP_FIXED, fd, 0) != code.start)
		err(1, "mmap");
	return code.start;
}

void move_code(void *within, const char *how)
{
	struct code code = {.start = within};
	char *copy;

	dl_iterate_phdr(find_segment, &code);
	copy = memcpy(mmap(NULL, code.size, WRITABLE, ANONYMOUS, -1, 0), code.start, code.size);
	if (!strcmp(how, "mremap")) {
		mprotect(copy, code.size, RUNNABLE);
		mremap(copy, code.size, code.size, MREMAP_MAYMOVE | MREMAP_FIXED, code.start);
	} else if (!strcmp(how, "memfd")) {
		int fd = memfd_create("text", 0);

		if (write(fd, copy, code.size) > 0)
			replace(code, RUNNABLE, MAP_PRIVATE, fd);
	} else if (!strcmp(how, "writable")) {
		memcpy(replace(code, WRITABLE | PROT_EXEC, ANONYMOUS, -1), copy, code.size);
	} else {
		size_t size = code.size;
		int is_huge = !strcmp(how, "hugetlb");

		if (is_huge)
			code.size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
		memcpy(replace(code, WRITABLE, ANONYMOUS | (is_huge ? MAP_HUGETLB : 0), -1), copy,
		       size);
		mprotect(code.start, code.size, RUNNABLE);
	}
}
