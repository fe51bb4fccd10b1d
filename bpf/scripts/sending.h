/* What a language's reader calls with what it finds. See include/scripts.h. */
#pragma once

#include "compat/user_reads.h"

#define SENT_KEYS 32768

/* The keys that the collector has. One that is pushed out is merely sent again. */
__u64 sent_keys[SENT_KEYS];

static __always_inline __u64 *sent_key(__u64 key)
{
	return &sent_keys[(key >> 32) % SENT_KEYS];
}

/* Whether the reader must send this function now, before it adds its frame. */
static __always_inline bool is_function_wanted(const struct script_walk *walk, __u64 key)
{
	return walk->is_sending && !walk->found_no_room && *sent_key(key) != key;
}

/* Sends the next piece of `size` bytes. A global function, so that it is verified only once. */
__noinline int send_script_piece(struct scratch *scratch, __u64 address, __u32 size)
{
	struct script_event *event;
	__u64 piece;

	if (!scratch)
		return false;
	event = &scratch->piece.event;
	piece = MIN(size - event->offset, SCRIPT_PIECE_BYTES);
	barrier_var(piece);
	if (piece > SCRIPT_PIECE_BYTES ||
	    bpf_probe_read_user(scratch->piece.bytes, piece, (void *)address + event->offset))
		return false;
	event->size = piece;
	if (!output(&event->head, sizeof(*event) + piece, PRIORITY_SNAPSHOT, false)) {
		scratch->script.found_no_room = true;
		return false;
	}
	event->offset += piece;
	return true;
}

/*
 * Sends a part of the function that `scratch->piece.event` describes, from the process's memory.
 * False if that is absent, or if the ring is too full. `most` is a constant bound of `size`.
 */
static __always_inline bool send_script_part(struct scratch *scratch, __u32 part, __u64 address,
					     __u32 size, __u32 most)
{
	scratch->piece.event.head.cause = part;
	scratch->piece.event.offset = 0;
	for (__u32 sent = 0; sent < most; sent += SCRIPT_PIECE_BYTES) {
		if (!send_script_piece(scratch, address, size))
			return false;
		if (scratch->piece.event.offset == size)
			return true;
	}
	return false;
}

/* Sends the frames that have gathered, as this part. */
__noinline int send_script_frames(struct script_walk *walk, __u32 part)
{
	__u64 size;

	if (!walk)
		return false;
	size = walk->stack.size;
	barrier_var(size);
	walk->stack.head.cause = part;
	walk->found_no_room = walk->found_no_room || size > sizeof(walk->frames) ||
			      !try_send(&walk->stack.head, sizeof(walk->stack) + size,
					size ? PRIORITY_SNAPSHOT : PRIORITY_NORMAL, false);
	walk->stack.offset += size;
	walk->stack.size = 0;
	return !walk->found_no_room;
}

static __always_inline void add_script_frame(struct script_walk *walk, __u64 code, __u64 position)
{
	walk->hash = memo_mix(walk->hash + position, code);
	if (!walk->is_sending)
		return;
	if (walk->stack.size == sizeof(walk->frames))
		send_script_frames(walk, SCRIPT_FRAMES);
	walk->frames[walk->stack.size / sizeof(*walk->frames) % FRAMES_PER_PIECE] =
		(struct script_frame){code, position};
	walk->stack.size += sizeof(*walk->frames);
}
