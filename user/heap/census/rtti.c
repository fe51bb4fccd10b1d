#include "heap/census/rtti.h"

#include <string.h>

#include "heap/census/types.h"
#include "symbols/names/plain_name.h"

#define MANGLED_BYTES 1024
#define NAME_SYMBOL "_ZTS"
#define NAME_PHRASE "typeinfo name for "

/* What make_shared() allocates, in libstdc++ and libc++. The first argument is the user's type. */
static const char *const shared_blocks[] = {"std::_Sp_counted_ptr_inplace<",
					    "std::__1::__shared_ptr_emplace<"};

/* Only from a file's constants, so that no data of the program's can pass for a name. */
static bool read_mangled(struct memory *memory, uint64_t type_info, char name[MANGLED_BYTES])
{
	uint64_t address = memory_word(memory, type_info + sizeof(uint64_t));
	const struct mapping *mapping = layout_find(memory_layout(memory), address);

	return mapping && mapping->image && !mapping->is_writable &&
	       memory_read_text(memory, address, name, MIN(MANGLED_BYTES, mapping->end - address));
}

/* It is an object itself, of one of the ABI's classes. */
static bool is_type_info(struct memory *memory, uint64_t address)
{
	uint64_t its_type = memory_word(memory, memory_word(memory, address) - sizeof(uint64_t));
	char name[MANGLED_BYTES];

	return read_mangled(memory, its_type, name) && g_str_has_prefix(name, "N10__cxxabiv1");
}

static char *first_argument(const char *arguments)
{
	const char *at = arguments;

	for (int depth = 0; *at && (depth || *at != ','); at++)
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
	return g_strndup(arguments, at - arguments);
}

static char *demangled(const char *mangled)
{
	/* gcc marks a class that is local to its file. */
	g_autofree char *symbol = g_strconcat(NAME_SYMBOL, mangled + (*mangled == '*'), NULL);
	g_autofree char *phrase = plain_name(symbol);
	const char *name;

	if (!g_str_has_prefix(phrase, NAME_PHRASE))
		return NULL;
	name = phrase + strlen(NAME_PHRASE);
	for (size_t i = 0; i < G_N_ELEMENTS(shared_blocks); i++)
		if (g_str_has_prefix(name, shared_blocks[i]))
			return first_argument(name + strlen(shared_blocks[i]));
	return g_strdup(name);
}

char *rtti_name(struct memory *memory, uint64_t vtable)
{
	struct {
		uint64_t offset_to_top, type_info;
	} before;
	char mangled[MANGLED_BYTES], *name;

	if (!memory_read(memory, vtable - sizeof(before), &before, sizeof(before)) ||
	    before.offset_to_top || !read_mangled(memory, before.type_info, mangled) ||
	    !is_type_info(memory, before.type_info))
		return NULL;
	name = demangled(mangled);
	if (name && strlen(name) >= TYPE_NAME_BYTES)
		name[TYPE_NAME_BYTES - 1] = '\0';
	return name;
}
