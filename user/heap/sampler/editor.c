#include "heap/sampler/editor.h"

#include <link.h>
#include <sys/mman.h>

#include "arch.h"

#define PAGE_MASK ((1UL << PAGE_SHIFT) - 1)

static bool holds(struct span span, uintptr_t address)
{
	return address >= span.start && address < span.end;
}

static int find_span(struct dl_phdr_info *info, size_t size, void *context)
{
	struct editor *editor = context;

	(void)size;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + segment->p_vaddr,
			  end = start + segment->p_memsz;
		struct span relro = {start & ~PAGE_MASK, end & ~PAGE_MASK, PROT_READ};
		struct span load = {start & ~PAGE_MASK, (end + PAGE_MASK) & ~PAGE_MASK,
				    PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
					    (segment->p_flags & PF_X ? PROT_EXEC : 0)};

		if (segment->p_type == PT_GNU_RELRO && holds(relro, editor->wanted)) {
			editor->open = relro;
			break;
		}
		if (segment->p_type == PT_LOAD && holds(load, editor->wanted))
			editor->open = load;
	}
	return editor->open.end != 0;
}

static bool protect(struct span span, int protection)
{
	return !mprotect((void *)span.start, span.end - span.start, protection);
}

void editor_close(struct editor *editor)
{
	if (editor->open.protection == PROT_READ)
		protect(editor->open, PROT_READ);
	editor->open = (struct span){0};
}

/* Never in code: a sandbox may kill a process that asks to write there. */
static bool open_span(struct editor *editor, uintptr_t address)
{
	if (editor->open.protection == PROT_READ && holds(editor->open, address))
		return true;
	editor_close(editor);
	editor->wanted = address;
	dl_iterate_phdr(find_span, editor);
	if (editor->open.protection == PROT_READ)
		return protect(editor->open, PROT_READ | PROT_WRITE);
	return editor->open.protection & PROT_WRITE;
}

void editor_write(struct editor *editor, uintptr_t *word, uintptr_t value)
{
	if (editor->failed || *word == value)
		return;
	if (open_span(editor, (uintptr_t)word))
		*word = value;
	else
		editor->failed = true;
}
