/* Touches memory on a stack of its own making. */
#include <ucontext.h>

#include "touch.h"

FRAME void fill(void)
{
	touch();
}

FRAME void resumed(void)
{
	fill();
}

int main(void)
{
	/* Just above the stack lies the address of its maker. */
	static struct {
		_Alignas(4096) char stack[1 << 16];
		ucontext_t caller;
	} memory;
	ucontext_t coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof(memory.stack)};
	coroutine.uc_link = &memory.caller;
	makecontext(&coroutine, resumed, 0);
	return swapcontext(&memory.caller, &coroutine);
}
