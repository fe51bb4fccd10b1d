/* The wrappers of the entry points, and how they get between the program and its allocator. */
#pragma once

#include "heap/sampler/calls.h"
#include "heap/sampler/entry_list.h"
#include "heap/sampler/modules.h"

#pragma GCC visibility push(hidden)

#define ENTRY_NUMBER(name, ...) ENTRY_##name,
enum entry { ALL_ENTRIES(ENTRY_NUMBER) ENTRY_COUNT };
#define GLIBC_ENTRY_NUMBER(name, ...) GLIBC_ENTRY_##name,
enum { GLIBC_ENTRIES(GLIBC_ENTRY_NUMBER) GLIBC_ENTRY_COUNT };

struct entry_point {
	const char *name;
	entry_function *wrapper;
	enum effect effect;
};

extern const struct entry_point entry_points[ENTRY_COUNT];
extern struct target targets[ENTRY_COUNT];
/* 0 or 1: a number, as the wrappers compare it with another. */
extern uint8_t targets_found;

/* Finds the targets of the exported wrappers. It allocates nothing, and calls nothing in libc. */
void targets_find(void);
void target_set(enum entry entry, const struct module *module, const ElfW(Sym) * symbol);

/* Leads all calls of other allocators' own entry points to the wrappers. False if some escape. */
bool redirect_allocators(void);

/* Stands in for an allocator until the loader has relocated the sampler. */
bool is_relocated(void);
bool is_early_block(uintptr_t address);
uintptr_t early_call(enum entry entry, const struct call *call);

#pragma GCC visibility pop
