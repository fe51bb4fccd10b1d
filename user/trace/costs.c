#include "trace/costs.h"

#include <string.h>

#define BYTES_PER_STEP 64
#define ESCAPE_BYTES 6 /* as in "\u001b" */

/* Of a fixed length and without branches, so that the compiler vectorises it. */
static unsigned count_escapes(const signed char block[BYTES_PER_STEP])
{
	uint8_t count = 0;

	for (unsigned i = 0; i < BYTES_PER_STEP; i++)
		count += (block[i] < ' ') | (block[i] == 0x7f) | (block[i] == '<') |
			 (block[i] == '>') | (block[i] == '&');
	return count;
}

uint64_t text_steps(const char *text)
{
	uint64_t blocks = text ? strlen(text) / BYTES_PER_STEP : 0, escapes = 0;

	for (uint64_t i = 0; i < blocks; i++)
		escapes += count_escapes((const signed char *)text + i * BYTES_PER_STEP);
	return blocks + escapes * (ESCAPE_BYTES - 1) / BYTES_PER_STEP;
}
