/* The part of a scratch in which a script's frames are read. */
#pragma once

#include "scripts.h"

#define KNOWN_TABLES 64
#define KNOWN_FILES 16
#define USER_OBJECT_MASK 511
#define FRAMES_PER_PIECE 32

/* The entry that leads to a page table, or to a huge page, and where the kernel has it. */
struct known_table {
	__u64 tag, entry, place;
};

struct user_reader {
	__u64 mm;
	__u64 seed; /* of every tag and key: the same address holds other code in another space */
	struct known_table tables[KNOWN_TABLES];
	__u64 copy[(USER_OBJECT_MASK + 1) / sizeof(__u64)];
};

struct script_walk {
	struct user_reader user;
	__u64 serial; /* new for each walk, so that `files` need not be cleared */
	__u64 hash;
	__u64 frame, native_frame;	   /* the next to be read, as the language has them */
	__u64 code, code_key, name, lines; /* of the last frame */
	struct {
		__u64 tag, digest;
	} files[KNOWN_FILES];
	__u32 language, version;
	__u32 is_sending, found_no_room;
	struct script_event stack;
	struct script_frame frames[FRAMES_PER_PIECE];
};

struct script_piece {
	struct script_event event;
	__u8 bytes[SCRIPT_PIECE_BYTES];
};
