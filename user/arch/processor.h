/* What the recorder must know of the processor, beyond the numbers in arch.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch.h"

uint16_t processor_elf_machine(bool is_32_bit);
/* The index in a snapshot of a DWARF register, or -1. */
int processor_register(uint64_t column, bool is_32_bit);

struct code_hints {
	bool ends_call;	   /* the next byte can be a return address */
	bool is_frameless; /* its instruction is typical of a prologue or a stub */
};

/* From the instructions around that offset of a file. */
struct code_hints processor_inspect_code(int fd, uint64_t offset);
/* Whether a stub of Python's that has this size is of the kind that sets no frame pointer. */
bool processor_is_frameless_python_stub(uint64_t size);

/* A page of the kernel's that every 64-bit process has mapped, though in no region. */
struct gate_page {
	uint64_t address;
	const char *label; /* NULL if there is none */
	bool is_readable;
};

struct gate_page processor_gate_page(void);
