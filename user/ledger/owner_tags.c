#include "ledger/owner_tags.h"

uint32_t owner_table_count(const struct owner_table *table)
{
	return table->first + (table->entries ? interner_count(table->entries) : 0);
}

struct owner_table *owner_table_create(struct owner_table *parent)
{
	struct owner_table table = {.first = parent ? owner_table_count(parent) : 0,
				    .references = 1};

	if (table.first) {
		table.parent = parent->entries ? parent : parent->parent;
		table.parent->references++;
	}
	return g_memdup2(&table, sizeof(table));
}

void owner_table_release(struct owner_table *table)
{
	while (table && !--table->references) {
		g_autofree struct owner_table *unused = table;

		interner_destroy(unused->entries);
		table = unused->parent;
	}
}

uint32_t owner_table_add(struct owner_table *table, uint64_t entry)
{
	uint32_t index;

	if (!table->entries)
		table->entries = interner_create(sizeof(entry), 0);
	index = table->first + interner_add(table->entries, &entry, NULL);
	return index >> STACK_BITS ? 0 : TAG_INDEXED | index << TAG_STACK_SHIFT;
}
