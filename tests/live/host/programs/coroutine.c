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
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = fresh_memory(), .ss_size = TOUCHED};
	coroutine.uc_link = &caller;
	makecontext(&coroutine, resumed, 0);
	return swapcontext(&caller, &coroutine);
}
