/* The functions of a module by address, each under the one of its names that a user would know. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdbool.h>

struct symbol_table;

/* A null module gives an empty table. */
struct symbol_table *symbol_table_create(Dwfl_Module *module, bool is_go);
void symbol_table_destroy(struct symbol_table *table);

/* Both return a new string. The first returns null for an address in no function. */
char *symbol_table_find(const struct symbol_table *table, uint64_t address);
char *symbol_table_display_name(const struct symbol_table *table, const char *symbol);
/* Of the function that starts there, or 0. */
uint64_t symbol_table_size(const struct symbol_table *table, uint64_t start);
