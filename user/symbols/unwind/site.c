#include "symbols/unwind/site.h"

#include <glib.h>

#define LONGEST_CALL 7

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

void site_inspect_code(struct site *site, int fd, uint64_t offset)
{
	uint8_t code[LONGEST_CALL + 4] = {0};

	if (pread(fd, code, sizeof(code), (off_t)(offset - LONGEST_CALL)) <= LONGEST_CALL)
		return;
	site->ends_call = follows_call(code + LONGEST_CALL + 1);
	site->is_frameless = starts_without_frame(code + LONGEST_CALL);
}
