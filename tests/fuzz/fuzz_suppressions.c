/* The parser of suppression files, and matching with what it accepts. */
#include "fuzz.h"
#include "query/stacks/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct frame stack[] = {
		{.name = "main", .file = "src/app.c", .line = 7, .module = "/bin/app"},
		{.name = "a::b\xff", .file = "", .module = "/lib/\xc3.so"},
		{.name = "a", .file = "", .module = ""},
		{.name = "malloc", .file = "", .module = "/lib/libc.so.6"},
	};
	g_autoptr(Suppressions) suppressions = suppressions_create();
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	g_autoptr(GError) error = NULL;

	g_array_append_vals(frames, stack, G_N_ELEMENTS(stack));
	if (suppressions_parse(suppressions, "input", (const char *)data, size, &error))
		suppressions_match(suppressions, frames);
	else
		g_assert_nonnull(error);
	return 0;
}
