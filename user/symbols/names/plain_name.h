#pragma once

#include <stdbool.h>

bool is_mangled(const char *symbol);

/* Demangles, and drops the parameters, a Rust hash, a version and the suffixes of clones. */
char *plain_name(const char *symbol);
