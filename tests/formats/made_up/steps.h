/* The steps that made-up traces are written in. Each happens at `now`. */
#pragma once

#include "trace/writer.h"

#define MILLISECOND UINT64_C(1000000)
#define SLOTS 6

extern struct trace_writer *writer;
extern uint64_t now;
extern uint32_t module, last_process;

struct process {
	uint32_t id, space, pid;
	bool mapped[SLOTS];
};

uint64_t address_of(uint64_t page);
uint32_t text(const char *string);
uint32_t location_of(const struct trace_line *lines, size_t count);
uint32_t below(uint32_t parent, uint32_t location);
uint32_t call(uint32_t parent, const char *function, const char *file, uint32_t line);
void emit(const struct process *process, struct change change);
void emit_range(const struct process *process, struct change change, uint32_t stack, uint64_t page,
		uint64_t pages);
void map(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages,
	 uint32_t file);
void fill(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages);
void drop(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages);
void mark(const struct process *process, const char *name);
void name_process(const struct process *process, enum change_type type, uint32_t parent,
		  const char *comm);
struct process start(const struct process *parent, uint32_t pid, const char *comm);
void enter_new_space(struct process *process, const char *comm);
void exec(struct process *process, const char *comm);
void leave(const struct process *process, int status);

void set_sampling(const struct process *process, enum sampling sampling, uint32_t mean);
/* `type` is CHANGE_BLOCK, CHANGE_BLOCK_BEGIN or CHANGE_BLOCK_FREE. */
void emit_block(const struct process *process, enum change_type type, uint32_t stack,
		uint64_t address, uint64_t size);
