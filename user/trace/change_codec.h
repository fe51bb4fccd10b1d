/* Changes as records. Each stores only how it differs from the last one of its type. */
#pragma once

#include "trace/layout.h"

/* All zeros at the start of each chunk. */
struct change_codec {
	uint64_t time;
	struct change previous[CHANGE_TYPE_LIMIT];
};

void change_encode(struct change_codec *codec, const struct change *change, GByteArray *chunk);

/*
 * The chunk's next change of a known type, valid until the next call. NULL at its end, and for a
 * change that no recorder could have written, which leaves the chunk `malformed`.
 */
const struct change *change_decode(struct change_codec *codec, struct span *chunk);
