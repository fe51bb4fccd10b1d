#include <glib.h>

#include "symbols/scripts/language.h"

const struct language *language_of(unsigned number)
{
	static const struct language *const languages[LANGUAGE_COUNT] = {
		[LANGUAGE_PYTHON] = &python_language,
	};

	return number < LANGUAGE_COUNT ? languages[number] : NULL;
}

struct interpreter interpreter_identify(int fd, const struct elf_layout *layout)
{
	struct symbol_source source = {.fd = fd, .layout = layout};
	struct interpreter interpreter = {0};

	if (!layout->segment_count)
		return interpreter;
	for (unsigned i = LANGUAGE_NONE + 1; i < LANGUAGE_COUNT && !*interpreter.name; i++) {
		const struct language *language = language_of(i);

		if (!symbol_source_open(&source, &layout->dynamic_symbols, language->symbol)) {
			if (!symbol_source_has_section(&source, language->section))
				continue;
			symbol_source_open(&source, &layout->symbols, language->symbol);
		}
		language->identify(&interpreter, &source);
		if (!interpreter.unread && layout->is_32_bit)
			interpreter.unread = "it is a 32-bit build";
		interpreter.language = interpreter.unread ? LANGUAGE_NONE : i;
	}
	symbol_source_close(&source);
	return interpreter;
}
