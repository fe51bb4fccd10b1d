#include "report/html/packed_table.h"

#include "report/encode/protobuf.h"

void table_add(struct packed_table *table, const int64_t *values, size_t count)
{
	g_assert(count <= TABLE_MAX_COLUMNS);
	if (!table->packed)
		table->packed = g_string_new(NULL);
	for (size_t i = 0; i < count; i++) {
		int64_t step = (int64_t)((uint64_t)values[i] - (uint64_t)table->above[i]);

		append_varint(table->packed,
			      step < 0 ? ~((uint64_t)step << 1) : (uint64_t)step << 1);
		table->above[i] = values[i];
	}
}

void table_finish(struct packed_table *table, struct json *json, const char *key)
{
	g_autoptr(GString) packed = table->packed ? table->packed : g_string_new(NULL);
	g_autofree char *text = g_base64_encode((const guchar *)packed->str, packed->len);
	g_autofree char *quoted = g_strconcat("\"", text, "\"", NULL);

	json_ready(json, key, quoted);
	*table = (struct packed_table){0};
}
