#include "arch/processor.h"

#include <elf.h>
#include <glib.h>

#include "arch/instruction.h"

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

uint32_t processor_preserved_registers(bool is_32_bit)
{
	/* bx and bp; and si and di, or r12 to r15. */
	return 1 << 3 | 1 << REGISTER_FP | (is_32_bit ? 3 << 4 : 15 << 12);
}

#define STARTS_WITH(code, text) (memcmp(code, text, sizeof(text) - 1) == 0)

struct signal_frame processor_signal_frame(const uint8_t *code, bool is_32_bit)
{
	enum { FP = REGISTER_FP, SP = REGISTER_SP, IP = REGISTER_IP };
	static const int8_t wide[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, FP, 3, 1, 0, 2, SP, IP};
	static const int8_t narrow[] = {-1, -1, -1, -1, 5, 4, FP, SP, 3, 1, 2, 0, -1, -1, IP};

	/* The number of rt_sigreturn or sigreturn is loaded, and the system call made. */
	if (!is_32_bit && (STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") ||
			   STARTS_WITH(code, "\xb8\x0f\0\0\0\x0f\x05")))
		return (struct signal_frame){40, wide, G_N_ELEMENTS(wide)};
	if (is_32_bit && STARTS_WITH(code, "\xb8\xad\0\0\0\xcd\x80"))
		return (struct signal_frame){160, narrow, G_N_ELEMENTS(narrow)};
	if (is_32_bit && STARTS_WITH(code, "\x58\xb8\x77\0\0\0\xcd\x80"))
		return (struct signal_frame){4, narrow, G_N_ELEMENTS(narrow)};
	return (struct signal_frame){0};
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

struct code_hints processor_inspect_code(const uint8_t code[2 * CODE_MARGIN + 1], bool is_32_bit)
{
	uint8_t last = instruction_before(code + CODE_MARGIN + 1, 0, is_32_bit).operation;

	return (struct code_hints){last == OP_CALL || last == OP_CALL_INDIRECT,
				   starts_without_frame(code + CODE_MARGIN)};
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
