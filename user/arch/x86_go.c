#include "arch/go_code.h"

#include <string.h>

/* mov OFFSET(%rsp), %rsi; mov %rsi, %rsp */
int go_code_old_sp(const uint8_t code[GO_CODE_BYTES])
{
	if (!memcmp(code, "\x48\x8b\x34\x24\x48\x89\xf4", 7))
		return 0;
	if (!memcmp(code, "\x48\x8b\x74\x24", 4) && !memcmp(code + 5, "\x48\x89\xf4", 3))
		return code[4] <= INT8_MAX ? code[4] : -1;
	return -1;
}
