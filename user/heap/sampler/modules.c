/* It calls nothing in libc, whose functions a program may have replaced with ones not yet ready. */
#include "heap/sampler/modules.h"

#include <gnu/lib-names.h>

#define VERSION_HIDDEN 0x8000

static const char *after_prefix(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (*text != *prefix)
			return NULL;
	return text;
}

bool same_name(const char *one, const char *other)
{
	const char *rest = after_prefix(one, other);

	return rest && !*rest;
}

uintptr_t module_value(const struct module *module, long tag)
{
	for (const ElfW(Dyn) *entry = module->map->l_ld; entry && entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader adds the module's base to some entries, and only if the section is writable. */
void *module_pointer(const struct module *module, long tag)
{
	uintptr_t value = module_value(module, tag), base = module->map->l_addr;

	return (void *)(value && value < base ? base + value : value);
}

void module_read(struct module *module, const struct link_map *map)
{
	module->map = map;
	module->symbols = module_pointer(module, DT_SYMTAB);
	module->strings = module_pointer(module, DT_STRTAB);
	module->soname = module->strings ? module->strings + module_value(module, DT_SONAME) : "";
	module->gnu_hash = module_pointer(module, DT_GNU_HASH);
	module->sysv_hash = module->gnu_hash ? NULL : module_pointer(module, DT_HASH);
	module->versions = module_pointer(module, DT_VERSYM);
	module->version_names = module_pointer(module, DT_VERDEF);
}

bool module_next(struct module *module)
{
	module->map = module->map ? module->map->l_next : _r_debug.r_map;
	if (module->map)
		module_read(module, module->map);
	return module->map;
}

ElfW(Sym) * module_next_with(struct module *module, const char *name)
{
	ElfW(Sym) *function = NULL;

	while (!function && module_next(module))
		function = module_function(module, name);
	return function;
}

/* A library's malloc under a version of its own serves only those who ask for that version. */
static bool has_common_version(const struct module *module, uint32_t index)
{
	unsigned int number = module->versions ? module->versions[index] & ~VERSION_HIDDEN : 0;
	const ElfW(Verdef) *version = module->version_names;

	if (number <= VER_NDX_GLOBAL || !version)
		return true;
	while (version->vd_ndx != number && version->vd_next)
		version = (const void *)((const char *)version + version->vd_next);

	const ElfW(Verdaux) *name = (const void *)((const char *)version + version->vd_aux);

	return after_prefix(module->strings + name->vda_name, "GLIBC_");
}

static bool defines(const struct module *module, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &module->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       same_name(module->strings + symbol->st_name, name) &&
	       has_common_version(module, index);
}

static uint32_t find_by_gnu_hash(const struct module *module, const char *name)
{
	const uint32_t *header = module->gnu_hash;
	uint32_t bucket_count = header[0], first_hashed = header[1], hash = 5381;
	const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(*header));
	const uint32_t *hashes = buckets + bucket_count;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + *letter;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		uint32_t listed = hashes[index - first_hashed];

		if ((listed | 1) == (hash | 1) && defines(module, index, name))
			return index;
		if (listed & 1)
			break;
	}
	return 0;
}

static uint32_t find_by_sysv_hash(const struct module *module, const char *name)
{
	uint32_t bucket_count = module->sysv_hash[0], hash = 0;
	const uint32_t *buckets = module->sysv_hash + 2, *chains = buckets + bucket_count;

	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + *letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}

	uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;

	while (index && !defines(module, index, name))
		index = chains[index];
	return index;
}

ElfW(Sym) * module_function(const struct module *module, const char *name)
{
	uint32_t index = 0;

	if (module->gnu_hash)
		index = find_by_gnu_hash(module, name);
	else if (module->sysv_hash)
		index = find_by_sysv_hash(module, name);
	return index ? &module->symbols[index] : NULL;
}

uintptr_t module_address(const struct module *module, const ElfW(Sym) * function)
{
	uintptr_t address = module->map->l_addr + function->st_value;

	if (ELF64_ST_TYPE(function->st_info) == STT_GNU_IFUNC)
		return ((uintptr_t(*)(void))address)();
	return address;
}

bool module_is_libc(const struct module *module)
{
	return same_name(module->soname, LIBC_SO);
}

bool module_is_self(const struct module *module)
{
	return module->map->l_ld == _DYNAMIC;
}

bool module_is_sampler(const struct module *module)
{
	return same_name(module->soname, SAMPLER_FILE);
}
