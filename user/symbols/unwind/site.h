/* What is known of one address of a module. */
#pragma once

#include "symbols/unwind/rule.h"

struct site {
	const struct rule *rule; /* null while the file cannot be read */
	uint32_t location;	 /* 0 until a stack holds it */
	bool starts_function;
	bool ends_call;	   /* the next byte can be a return address */
	bool is_frameless; /* its instruction is typical of a prologue or a stub */
};

/* Sets the last two from the code at that offset of the file. */
void site_inspect_code(struct site *site, int fd, uint64_t offset);
