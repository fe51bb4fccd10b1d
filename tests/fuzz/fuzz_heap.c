/* A hostile heap: each piece of the input damages a word that one of the walkers reads. */
#include "fuzz.h"
#include "made_up_process.h"
#include "symbols/files/bytes.h"

enum damage { REPLACE, FLIP_BIT, ADD, POINT_AT_WORD, COPY_WORD, SWAP_OUT, DAMAGES };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(MadeUpProcess) process = made_up_process_create();
	guint count = process->words->len;
	struct byte_reader input = {data, data + size};
	g_autofree struct census_result *result = NULL;

	for (uint64_t place, how, value;
	     read_fixed(&input, 1, &place) && read_fixed(&input, 1, &how) &&
	     read_fixed(&input, how % DAMAGES == REPLACE ? 8 : 1, &value);) {
		uint64_t address = g_array_index(process->words, uint64_t, place % count);
		uint64_t other = g_array_index(process->words, uint64_t, value % count);
		uint64_t old = made_up_word(process, address);
		uint64_t values[DAMAGES] = {
			[REPLACE] = value,
			[FLIP_BIT] = old ^ UINT64_C(1) << value % 64,
			[ADD] = old + ((value - 128) << how / DAMAGES % 16),
			[POINT_AT_WORD] =
				(other & ~UINT64_C(15)) ^ (how & 128 ? address / PAGE_BYTES : 0),
			[COPY_WORD] = made_up_word(process, other),
		};

		if (how % DAMAGES == SWAP_OUT)
			made_up_swap_out(process, address);
		else
			made_up_set(process, address, values[how % DAMAGES]);
	}
	result = made_up_census(process);
	g_assert_true(!*result->refusal || !result->group_count);
	return 0;
}
