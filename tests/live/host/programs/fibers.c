/* Touches memory in fibers that begin in the ways of hand-written switches. For x86-64. */
#include <stdint.h>
#include <stdlib.h>

#include "touch.h"

#define STACK_BYTES (256 << 10)

/* Saves the registers, leaves sp in *from, and goes on from what lies at `to`. */
void switch_stack(void **from, void *to);
void calling_start(void), jumping_start(void);
/* Calls a function from a frame that nothing describes, and whose size depends on its caller. */
void call_opaquely(void (*function)(void), uintptr_t frame_size);

__asm__(".text\n"
	"switch_stack: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov %rsi, %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
	"calling_start: call *%rbx; ud2\n"
	/* As in Boost.Context, rbp is the address to return to. */
	"jumping_start: lea finish(%rip), %rbp; push %rbp; jmp *%rbx\n"
	"finish: xor %edi, %edi; hlt\n"
	".type call_opaquely, @function\n"
	"call_opaquely: push %rbp; xor %ebp, %ebp; sub %rsi, %rsp; mov %rsi, (%rsp); call *%rdi\n"
	"add (%rsp), %rsp; pop %rbp; ret\n"
	".size call_opaquely, . - call_opaquely\n");

static void *scheduler, *left;

FRAME void fill(void)
{
	touch();
}

#define FIBER(name, work)                                                                          \
	FRAME void name(void)                                                                      \
	{                                                                                          \
		work;                                                                              \
		switch_stack(&left, scheduler);                                                    \
	}
FIBER(with_null_return, fill())
FIBER(with_planted_return, fill())
FIBER(from_calling_start, fill())
FIBER(from_jumping_start, fill())
FIBER(on_the_heap, fill())
FIBER(with_a_gap, call_opaquely(fill, 2048))

FRAME void never_reached(void)
{
	abort();
}

static void run(char *stack, void (*start)(void), void (*entry)(void), void (*beyond)(void))
{
	/* A trampoline begins with an aligned sp, and a function 8 bytes below one. */
	void **top = (void **)(stack + STACK_BYTES) - (start == entry ? 1 : 2);

	top[0] = (void *)beyond;
	top[-1] = (void *)start;
	top[-2] = NULL;
	top[-3] = (void *)entry;
	switch_stack(&scheduler, top - 7);
}

int main(void)
{
	run(fresh_memory(), with_null_return, with_null_return, NULL);
	run(fresh_memory(), with_planted_return, with_planted_return, never_reached);
	run(fresh_memory(), calling_start, from_calling_start, NULL);
	run(fresh_memory(), jumping_start, from_jumping_start, NULL);
	run(malloc(STACK_BYTES), calling_start, on_the_heap, NULL);
	run(fresh_memory(), calling_start, with_a_gap, NULL);
	call_opaquely(fill, 2048);
	return 0;
}
