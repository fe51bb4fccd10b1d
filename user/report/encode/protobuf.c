#include "report/encode/protobuf.h"

enum wire_type { WIRE_VARINT = 0, WIRE_LENGTH = 2 };

void append_varint(GString *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(out, (char)(value | 0x80));
	g_string_append_c(out, (char)value);
}

void protobuf_put_integer(GString *message, unsigned field, uint64_t value)
{
	if (!value)
		return;
	append_varint(message, field << 3 | WIRE_VARINT);
	append_varint(message, value);
}

void protobuf_put_nested(GString *message, unsigned field, GString *content)
{
	append_varint(message, field << 3 | WIRE_LENGTH);
	append_varint(message, content->len);
	g_string_append_len(message, content->str, (gssize)content->len);
	g_string_truncate(content, 0);
}
