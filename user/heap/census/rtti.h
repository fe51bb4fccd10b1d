/* C++ run-time type information, as the Itanium ABI lays it out. It survives stripping. */
#pragma once

#include "heap/census/memory.h"

/* The class of a whole object with this vtable pointer, or NULL. The caller frees it. */
char *rtti_name(struct memory *memory, uint64_t vtable);
