/* Touches memory on stacks that hold random addresses of code and of the stack itself. */
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

#include "touch.h"

#define WORDS 4096

static uintptr_t stack[WORDS];
static ucontext_t home;

FRAME void on_garbage(void)
{
	const uintptr_t near[] = {(uintptr_t)malloc, (uintptr_t)on_garbage, (uintptr_t)stack,
				  1UL << 40};
	volatile char *start = fresh_memory();
	uint64_t random = 1;

	for (size_t page = 0; page < TOUCHED; page += 4096) {
		for (uintptr_t *word = __builtin_frame_address(0); word < stack + WORDS; word++) {
			random = random * 6364136223846793005U + 1;
			*word = near[random >> 62] + (random >> 40) % WORDS * 8;
		}
		start[page] = 1;
	}
	setcontext(&home);
}

int main(void)
{
	static ucontext_t away;

	getcontext(&away);
	away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack) / 2};
	makecontext(&away, on_garbage, 0);
	return swapcontext(&home, &away);
}
