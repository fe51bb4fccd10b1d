/* The part of Protocol Buffers' wire format that pprof needs. A message is a GString. */
#pragma once

#include <glib.h>
#include <stdint.h>

void append_varint(GString *out, uint64_t value);

/* A field of any integer or bool type but the sint ones. Its default, 0, is left out. */
void protobuf_put_integer(GString *message, unsigned field, uint64_t value);
/* A string, a message, or a packed list of varints. Empties `content`, so that it can be reused. */
void protobuf_put_nested(GString *message, unsigned field, GString *content);
