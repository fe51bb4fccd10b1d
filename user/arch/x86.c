#include "arch/processor.h"

#include <elf.h>
#include <glib.h>
#include <unistd.h>

#define LONGEST_CALL 7
#define VSYSCALL_START UINT64_C(0xffffffffff600000)

uint16_t processor_elf_machine(bool is_32_bit)
{
	return is_32_bit ? EM_386 : EM_X86_64;
}

int processor_register(uint64_t column, bool is_32_bit)
{
	static const uint8_t i386[] = {0, 2, 1, 3, REGISTER_SP, REGISTER_FP, 4, 5, REGISTER_IP};

	if (is_32_bit)
		return column < G_N_ELEMENTS(i386) ? i386[column] : -1;
	return column < REGISTER_COUNT ? (int)column : -1;
}

static bool follows_call(const uint8_t *next)
{
	if (next[-5] == 0xe8)
		return true;
	/* An indirect call is ff /2, and its operand takes 1 to 6 bytes. */
	for (int length = 2; length <= LONGEST_CALL; length++)
		if (next[-length] == 0xff && (next[1 - length] & 0x38) == 0x10)
			return true;
	return false;
}

static bool starts_without_frame(const uint8_t *code)
{
	static const char *const openings[] = {
		"\xf3\x0f\x1e",	    /* endbr */
		"\x55",		    /* push %rbp */
		"\xff\x25",	    /* jmp *slot(%rip) */
		"\xff\x35",	    /* push slot(%rip) */
		"\x48\x83\xec\x08", /* sub $8, %rsp */
		"\xc3",		    /* ret */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
		if (memcmp(code, openings[i], strlen(openings[i])) == 0)
			return true;
	return false;
}

struct code_hints processor_inspect_code(int fd, uint64_t offset)
{
	uint8_t code[LONGEST_CALL + 4] = {0};

	if (pread(fd, code, sizeof(code), (off_t)(offset - LONGEST_CALL)) <= LONGEST_CALL)
		return (struct code_hints){0};
	return (struct code_hints){follows_call(code + LONGEST_CALL + 1),
				   starts_without_frame(code + LONGEST_CALL)};
}

/* sub $8, %rsp; call *%rcx; add $8, %rsp; ret. An endbr64 may come first. */
bool processor_is_frameless_python_stub(uint64_t size)
{
	return size == 11 || size == 15;
}

/* Every process has the same one as we do. */
struct gate_page processor_gate_page(void)
{
	g_autofree char *maps = NULL;

	if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL) ||
	    !strstr(maps, "[vsyscall]"))
		return (struct gate_page){0};
	return (struct gate_page){VSYSCALL_START, "[vsyscall]", strstr(maps, "ffffffffff601000 r")};
}
