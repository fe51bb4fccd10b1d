#include "steps.h"

#define READ_WRITE (REGION_READ | REGION_WRITE)

struct trace_writer *writer;
uint64_t now;
uint32_t module, last_process;
static uint32_t last_space;

uint64_t address_of(uint64_t page)
{
	return UINT64_C(0x7f0000000000) + page * PAGE_BYTES;
}

uint32_t text(const char *string)
{
	return trace_write_string(writer, string);
}

uint32_t location_of(const struct trace_line *lines, size_t count)
{
	static uint64_t address = 0x1000;
	uint32_t location = trace_write_location(writer, module, address++);

	trace_write_lines(writer, location, lines, count);
	return location;
}

uint32_t below(uint32_t parent, uint32_t location)
{
	return trace_write_stack(writer, &(struct trace_stack){parent, location, 0});
}

uint32_t call(uint32_t parent, const char *function, const char *file, uint32_t line)
{
	return below(parent, location_of(&(struct trace_line){function, file, line}, 1));
}

void emit(const struct process *process, struct change change)
{
	change.time = now;
	change.process = process->id;
	change.space = process->space;
	change.tid = change.tid ? change.tid : process->pid;
	trace_write_change(writer, &change);
}

void emit_range(const struct process *process, struct change change, uint32_t stack, uint64_t page,
		uint64_t pages)
{
	change.stack = stack;
	change.start = address_of(page);
	change.end = address_of(page + pages);
	emit(process, change);
}

void map(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages,
	 uint32_t file)
{
	struct change mmap_call = {.type = CHANGE_CALL};

	mmap_call.call.name = CALL_MMAP;
	mmap_call.call.args[1] = pages * PAGE_BYTES;
	mmap_call.call.result = (int64_t)address_of(page);
	emit_range(process, (struct change){CHANGE_MAP, .region = {0, READ_WRITE, file, 0}}, stack,
		   page, pages);
	emit_range(process, mmap_call, stack, page, pages);
}

void fill(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages)
{
	emit_range(process, (struct change){.type = CHANGE_FILL}, stack, page, pages);
}

void drop(const struct process *process, uint32_t stack, uint64_t page, uint64_t pages)
{
	emit_range(process, (struct change){.type = CHANGE_DROP}, stack, page, pages);
}

void mark(const struct process *process, const char *name)
{
	now += MILLISECOND;
	emit(process, (struct change){CHANGE_MARK, .mark = {text(name)}});
	now += MILLISECOND;
}

void name_process(const struct process *process, enum change_type type, uint32_t parent,
		  const char *comm)
{
	emit(process, (struct change){type, .identity = {process->pid, parent, text(comm),
							 text(comm), text("/")}});
}

struct process start(const struct process *parent, uint32_t pid, const char *comm)
{
	struct process process = parent ? *parent : (struct process){0};

	process.id = ++last_process;
	process.space = ++last_space;
	process.pid = pid;
	emit(&process, (struct change){CHANGE_SPACE_START, .birth = {parent ? parent->space : 0}});
	name_process(&process, CHANGE_PROCESS_START, parent ? parent->id : 0, comm);
	return process;
}

void enter_new_space(struct process *process, const char *comm)
{
	*process = (struct process){process->id, ++last_space, process->pid, {false}};
	emit(process, (struct change){.type = CHANGE_SPACE_START});
	name_process(process, CHANGE_PROCESS_EXEC, 0, comm);
}

void exec(struct process *process, const char *comm)
{
	emit(process, (struct change){.type = CHANGE_SPACE_END});
	enter_new_space(process, comm);
}

void leave(const struct process *process, int status)
{
	now += MILLISECOND;
	emit(process, (struct change){CHANGE_PROCESS_EXIT, .exit = {status}});
	emit(process, (struct change){.type = CHANGE_SPACE_END});
}

void set_sampling(const struct process *process, enum sampling sampling, uint32_t mean)
{
	emit(process, (struct change){CHANGE_SAMPLING, .sampler = {sampling, mean}});
}

void emit_block(const struct process *process, enum change_type type, uint32_t stack,
		uint64_t address, uint64_t size)
{
	emit(process, (struct change){type, .stack = stack, .block = {address, size, -size % 16}});
}
