#include "ledger/owner_tags.h"

#include "containers/id_table.h"

static uint32_t next_index(const struct owner_table *table)
{
	return table->first + (table->entries ? table->entries->len : 0);
}

struct owner_table *owner_table_create(struct owner_table *parent)
{
	struct owner_table table = {.first = parent ? next_index(parent) : 0, .references = 1};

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

		g_clear_pointer(&unused->entries, g_array_unref);
		g_clear_pointer(&unused->indexes, g_hash_table_unref);
		table = unused->parent;
	}
}

uint32_t owner_table_add(struct owner_table *table, uint64_t entry)
{
	void *index;

	if (!table->entries) {
		table->entries = g_array_new(FALSE, FALSE, sizeof(entry));
		table->indexes = id_table_create(NULL);
	}
	if (!g_hash_table_lookup_extended(table->indexes, id_key(entry), NULL, &index)) {
		if (next_index(table) >> STACK_BITS)
			return 0;
		index = id_key(next_index(table));
		g_hash_table_insert(table->indexes, id_key(entry), index);
		g_array_append_val(table->entries, entry);
	}
	return TAG_INDEXED | GPOINTER_TO_UINT(index) << TAG_STACK_SHIFT;
}
