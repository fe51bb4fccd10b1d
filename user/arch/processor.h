/* What the recorder must know of the processor, beyond the numbers in arch.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch.h"
#include "arch/instruction.h"

uint16_t processor_elf_machine(bool is_32_bit);
/* The index in a snapshot of a DWARF register, or -1. */
int processor_register(uint64_t column, bool is_32_bit);
/* A bit for each register that a callee must preserve, without sp. */
uint32_t processor_preserved_registers(bool is_32_bit);

/* The registers that the kernel has saved for a signal's handler, a word for each. */
struct signal_frame {
	int32_t offset;		 /* of the first, from sp */
	const int8_t *registers; /* -1 for one that a snapshot does not have */
	unsigned count;
};

/* Its count is 0 unless the 16 bytes at `code` start with the return from a handler. */
struct signal_frame processor_signal_frame(const uint8_t *code, bool is_32_bit);

struct code_hints {
	bool ends_call;	   /* the next byte can be a return address */
	bool is_frameless; /* its instruction is typical of a prologue or a stub */
};

/* From the instructions around the middle byte. */
struct code_hints processor_inspect_code(const uint8_t code[2 * CODE_MARGIN + 1], bool is_32_bit);
/* Whether a stub of Python's that has this size is of the kind that sets no frame pointer. */
bool processor_is_frameless_python_stub(uint64_t size);

/* A page of the kernel's that every 64-bit process has mapped, though in no region. */
struct gate_page {
	uint64_t address;
	const char *label; /* NULL if there is none */
	bool is_readable;
};

struct gate_page processor_gate_page(void);
