/* Locations and names for code that is in no file, from the process's perf map. */
#pragma once

#include "symbols/files/mapped_file.h"
#include "symbols/unwind/rule.h"

/* What all perf maps share. Start with the first three fields, and zeros. */
struct jit_set {
	struct trace_writer *writer;
	struct root_set *roots;
	unsigned descriptors;
	GQueue all, open; /* of struct jit_code; those with a descriptor, the oldest first */
	size_t range_count, site_count;
	uint32_t overflow_location, unread_location, cut_off_location;
	int64_t last_poll;
};

struct jit_code;

/* Names locations by the lines that came after them. */
void jit_set_poll(struct jit_set *set);
/* Drops the addresses whose locations the trace has forgotten. */
void jit_set_forget(struct jit_set *set);
/* As jit_set_poll(), by all that the files hold now. */
void jit_set_finish(struct jit_set *set);

/* The perf map counts with the size that it has now. */
struct jit_code *jit_code_create(struct jit_set *set, const struct code_view *view);
void jit_code_ref(struct jit_code *jit);
void jit_code_unref(struct jit_code *jit);

void jit_code_grew(struct jit_code *jit, uint64_t size);
/* Reads the lines that are in force. False if there were too many for now. */
bool jit_code_catch_up(struct jit_code *jit);
/* How to unwind from there, or null if no line covers the address. It has no location. */
struct code_site *jit_code_site(struct jit_code *jit, uint64_t address);
uint32_t jit_code_location(struct jit_code *jit, uint64_t address);
