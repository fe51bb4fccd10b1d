/*
 * Where CPython keeps what a stack needs, on 64 bits with the GIL. Offsets hold for all releases
 * of a minor version. test_python_frames.py holds them against an interpreter's headers.
 */
#pragma once

#include <linux/types.h>

#define PYTHON_FIRST_MINOR 9
#define PYTHON_LAST_MINOR 14

/* The same in all versions. */
enum {
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_SIZE = 16, /* of bytes; the length of a string */
	PYTHON_BYTES_DATA = 32,
	PYTHON_STRING_HASH = 24,
	PYTHON_STRING_STATE = 32,
	PYTHON_STRING_KIND_SHIFT = 2,
	PYTHON_STRING_COMPACT = 0x20,
	PYTHON_STRING_ASCII = 0x40,
	PYTHON_TYPE_NAME = 24,
	PYTHON_TYPE_FLAGS = 168,
	PYTHON_TYPE_IS_MANAGED = 3 << 3, /* its dict or its weak references; unused before 3.11 */
	PYTHON_TYPE_IS_READY = 1 << 12,
	PYTHON_TYPE_IS_COLLECTED = 1 << 14,
	PYTHON_TYPE_IS_BYTES = 1 << 27,
	PYTHON_TYPE_IS_STRING = 1 << 28,
	PYTHON_FRAME_POSITION = 56, /* from 3.11 on: a pointer into the bytecode */
	PYTHON_OWNER_IS_ENTRY = 3,  /* from 3.12 on, this owner and higher ones */
};

#define PYTHON_TYPE_IS_TYPE (1U << 31)

/* An offset is 0 where a version lacks the field. */
struct python_layout {
	__u8 thread_id, thread_frame, thread_cframe;
	__u8 cframe_frame, cframe_previous;
	__u8 frame_code, frame_previous, frame_lasti, frame_is_entry, frame_owner;
	__u8 code_first_line, code_file, code_name, code_lines;
	__u8 code_first_traceable, code_bytecode;
	__u8 ascii_data, compact_data;
};

static const struct python_layout python_layouts[PYTHON_LAST_MINOR - PYTHON_FIRST_MINOR + 1] = {
	{176, 24, 0, 0, 0, 32, 24, 104, 0, 0, 40, 104, 112, 120, 0, 0, 48, 72},
	{176, 24, 48, 0, 8, 32, 24, 96, 0, 0, 40, 104, 112, 120, 0, 0, 48, 72},
	{152, 0, 56, 8, 16, 32, 48, 0, 68, 0, 72, 112, 128, 136, 168, 184, 48, 72},
	{136, 0, 56, 0, 8, 0, 8, 0, 0, 70, 68, 112, 128, 136, 176, 192, 40, 56},
	{152, 72, 0, 0, 0, 0, 8, 0, 0, 70, 68, 112, 128, 136, 184, 200, 40, 56},
	{152, 72, 0, 0, 0, 0, 8, 0, 0, 74, 68, 112, 128, 136, 192, 208, 40, 56},
};
