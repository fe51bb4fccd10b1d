/* A library that needs no other, so that any loader can run it. */
#ifndef NAME
#define NAME fill
#endif

void run(volatile char *memory, long size);

#ifdef PADDING
const char padding[PADDING] = {1};
#endif

__attribute__((noinline)) static void NAME(volatile char *memory, long size)
{
	for (long i = 0; i < size; i += 4096)
		memory[i] = 1;
}

void run(volatile char *memory, long size)
{
	NAME(memory, size);
}
