/* What a machine instruction does to the flow of control, to the stack and to the registers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_REGISTER 0xff
#define TRAP_BYTE 0xcc
#define CALL_ALIGNMENT 16 /* of sp, by the ABI */

enum operation {
	OP_OTHER, /* it overwrites `reg`, if it has one */
	OP_PADDING,
	OP_ZERO,  /* reg = 0 */
	OP_SET,	  /* reg = base + offset */
	OP_LOAD,  /* reg = the word at base + offset */
	OP_STORE, /* the word at base + offset = reg */
	OP_PUSH,
	OP_POP,
	OP_LEAVE,  /* sp = fp, and fp is popped */
	OP_PROBED, /* ends a loop that moves sp down to `base`, a page at a time */
	OP_SYSTEM_CALL,
	OP_CALL,
	OP_CALL_INDIRECT,
	OP_BRANCH,
	/* None of the rest goes on to the next instruction. */
	OP_JUMP,
	OP_JUMP_SLOT,	  /* through a fixed word, to a function; `offset` bytes are popped first */
	OP_JUMP_COMPUTED, /* a switch, or a tail call */
	OP_RETURN,	  /* `offset` more bytes are popped afterwards */
	OP_STOP,	  /* a trap, or something that is not understood */
};

struct instruction {
	uint8_t length, operation;
	uint8_t reg, base;  /* as a snapshot numbers them, or NO_REGISTER */
	bool enters_kernel; /* a call of the vDSO's system call, which needs no aligned stack */
	int32_t offset;
	/*
	 * Where a call or a jump leads, or its slot. A slot with a `base` counts from the file's
	 * global offset table.
	 */
	uint64_t target;
};

/* `code` is at `address`, and needs this many readable bytes on either side. */
#define CODE_MARGIN 32

struct instruction instruction_decode(const uint8_t *code, uint64_t address, bool is_32_bit);
/* The call or system call that ends at `address`, or else an OP_STOP. */
struct instruction instruction_before(const uint8_t *code, uint64_t address, bool is_32_bit);
