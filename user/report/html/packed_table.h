/* A table of integers, packed as assets/report.js unpacks it. */
#pragma once

#include "report/encode/json.h"

#define TABLE_MAX_COLUMNS 10

/* Start with `struct packed_table table = {0};`, and end with table_finish(). */
struct packed_table {
	GString *packed;
	int64_t above[TABLE_MAX_COLUMNS];
};

/* Adds a row of the given values. */
#define TABLE_ADD(table, ...)                                                                      \
	table_add(table, (const int64_t[]){__VA_ARGS__},                                           \
		  G_N_ELEMENTS(((const int64_t[]){__VA_ARGS__})))
void table_add(struct packed_table *table, const int64_t *values, size_t count);

/* Writes the table, and frees what it holds. */
void table_finish(struct packed_table *table, struct json *json, const char *key);
