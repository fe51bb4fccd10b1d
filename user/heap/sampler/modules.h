/*
 * The loaded modules and their symbols, read from the loader's list. dlsym() would allocate, call
 * free(), change what dlerror() returns, and miss the old versions that programs still bind to.
 */
#pragma once

#include <link.h>

#include "heap/sampler/internal.h"

#pragma GCC visibility push(hidden)

struct module {
	const struct link_map *map;
	ElfW(Sym) * symbols;
	const char *strings, *soname;
	const uint32_t *gnu_hash, *sysv_hash;
	const ElfW(Versym) * versions;
	const ElfW(Verdef) * version_names;
};

void module_read(struct module *module, const struct link_map *map);
/* Steps through the modules in the order of lookups. Start with a module of zeros. */
bool module_next(struct module *module);
/* Steps on to the next module that defines a function, and returns that; or NULL. */
ElfW(Sym) * module_next_with(struct module *module, const char *name);

/* The function that a reference to glibc's `name` would bind to in this module, or NULL. */
ElfW(Sym) * module_function(const struct module *module, const char *name);
uintptr_t module_address(const struct module *module, const ElfW(Sym) * function);

/* An entry of the dynamic section, or 0. */
uintptr_t module_value(const struct module *module, long tag);
void *module_pointer(const struct module *module, long tag);

bool module_is_libc(const struct module *module);
bool module_is_self(const struct module *module);
/* This one, or another copy. */
bool module_is_sampler(const struct module *module);

bool same_name(const char *one, const char *other);

#pragma GCC visibility pop
