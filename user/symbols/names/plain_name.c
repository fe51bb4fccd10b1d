#include "symbols/names/plain_name.h"

#include <glib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else /* Fedora */
#include <demangle.h>
#endif

bool is_mangled(const char *symbol)
{
	return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

static void cut_clone_suffixes(char *name)
{
	static const char *const suffixes[] = {"constprop",   "isra", "part",	    "cold",
					       "lto_priv",    "llvm", "localalias", "__uniq",
					       "specialized", NULL};

	name[strcspn(name, "@")] = '\0';
	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		g_autofree char *word = g_strndup(dot + 1, strcspn(dot + 1, "."));

		/* gcc numbers nested functions. */
		if (dot > name && (g_strv_contains(suffixes, word) ||
				   (*word && !word[strspn(word, "0123456789")]))) {
			*dot = '\0';
			return;
		}
	}
}

static void cut_abi_tags(char *name)
{
	for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

char *plain_name(const char *symbol)
{
	/* glibc calls its own functions by hidden aliases. */
	char *name =
		g_strdup(g_str_has_prefix(symbol, "__GI_") ? symbol + strlen("__GI_") : symbol);

	cut_clone_suffixes(name);

	char *demangled = is_mangled(name) ? cplus_demangle(name, DMGL_AUTO | DMGL_ANSI) : NULL;

	if (!demangled)
		return name;
	g_free(name);
	cut_abi_tags(demangled);
	return demangled;
}
