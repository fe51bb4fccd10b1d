/* The function table of Go 1.18 and later. The runtime needs it, so stripping leaves it. */
#pragma once

#include "symbols/files/elf_layout.h"

/* What a function of the runtime does to the stack. */
enum go_role {
	GO_PLAIN,
	GO_LEAVES_GOROUTINE, /* for the system stack: systemstack and asmcgocall */
	GO_MARKS_SWITCH,     /* the goroutine's saved ip points here meanwhile */
	GO_GROWS_STACK,
	GO_CALLS_BACK, /* from C, onto the goroutine's stack */
	GO_SCHEDULES,
	GO_STARTS_THREAD,
	GO_PARKS, /* mcall, whose goroutine may run elsewhere by now */
};

struct go_frame {
	uint32_t size;	     /* bytes between sp and the return address */
	bool outermost;	     /* runtime.goexit and the like */
	bool switches_stack; /* `size` holds only for the sp that it had before */
	enum go_role role;
};

struct go_source {
	char function[512], file[512];
	uint32_t line;
};

/* Sets the layout's `go_table` and `go_text`, if the runtime's own data vouch for them. */
void go_table_locate(struct elf_layout *layout, int fd);

/* Both return false if the file has no such table, or the address is not in Go code. */
bool go_table_frame(int fd, const struct elf_layout *layout, uint64_t address,
		    struct go_frame *frame);
bool go_table_source(int fd, const struct elf_layout *layout, uint64_t address,
		     struct go_source *source);
