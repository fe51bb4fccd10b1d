/* How to find the caller's registers from one address of code. */
#pragma once

#include "arch/processor.h"
#include "symbols/symbols.h"
#include "symbols/unwind/eh_frame.h"

/* Besides a register, a term can start from the canonical frame address, or from zero. */
enum { BASE_CFA = REGISTER_COUNT, BASE_ZERO };

/* base + offset; with `load`, the word there plus `addend`. */
struct term {
	int32_t offset;
	int16_t addend;
	uint8_t base;
	bool load;
};

enum rule_kind {
	RULE_NONE, /* the file does not say, so its code or frame pointers must */
	RULE_KNOWN,
	RULE_OUTERMOST,
};

/* Equal rules are equal byte for byte. */
struct rule {
	uint8_t kind;
	bool is_signal;	 /* its caller was interrupted, and made no call */
	bool is_entry;	 /* at the file's entry point: the start, if nothing is beyond it */
	uint8_t go_role; /* enum go_role */
	uint8_t changed_count;
	uint8_t changed[REGISTER_COUNT + 2]; /* sp only if it is not the CFA */
	struct term cfa;
	struct term values[REGISTER_COUNT]; /* one for each of `changed` */
};

void rule_add_change(struct rule *rule, int index, struct term value);

/* What is known of one address of code. */
struct code_site {
	const struct rule *rule; /* null while the file cannot be read */
	uint32_t location;	 /* 0 until a stack holds it */
	bool starts_function;
	bool is_go; /* its rule is from Go's table */
	struct code_hints hints;
};

/* Where the address is in a function that the file describes. */
enum rule_search { FOUND_NOTHING, FOUND_INSIDE, FOUND_AT_START, FOUND_IN_GO };

enum rule_search rule_find(struct rule *rule, const struct eh_frame *frames, uint64_t address);
