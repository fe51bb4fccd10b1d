/* Arguments that each end in NUL. Whatever they are, a password after them is masked. */
#include <glib.h>
#include <string.h>

#include "fuzz.h"
#include "trace/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
	g_autoptr(GPtrArray) argv = g_ptr_array_new();
	g_autofree char *masked = NULL;

	g_free(secrets_mask(text->str));
	g_free(secrets_mask_cmdline(text->str, size));
	for (char *word = text->str; word <= text->str + size; word += strlen(word) + 1)
		g_ptr_array_add(argv, word);
	g_ptr_array_add(argv, "--password=s3cr3t");
	g_ptr_array_add(argv, NULL);
	masked = secrets_mask_argv((char **)argv->pdata);
	g_assert_true(memmem(data, size, "s3cr3t", strlen("s3cr3t")) || !strstr(masked, "s3cr3t"));
	return 0;
}
