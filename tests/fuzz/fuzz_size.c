/* SIZE. What size_text() prints for a size must read as nearly that size again. */
#include "fuzz.h"
#include "text/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(GError) error = NULL;
	uint64_t bytes, again;

	if (!size_parse(text, &bytes, &error)) {
		g_assert_nonnull(error);
		return 0;
	}
	g_assert_true(bytes <= INT64_MAX);
	if (bytes < UINT64_C(1) << 49) {
		g_assert_true(size_parse(size_text((int64_t)bytes).text, &again, NULL));
		g_assert_true(again >= bytes / 2 && again <= bytes * 2);
	}
	return 0;
}
