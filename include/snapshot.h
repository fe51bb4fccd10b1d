/* What the two sides of the ring agree on about a copy of a thread's stack. */
#pragma once

#include <linux/types.h>

#define DEFAULT_STACK_SIZE (64 << 10)
#define MAX_STACK_SIZE (1 << 20)
/* Of all the pieces together. The collector's window on the ring must hold it. */
#define MAX_SNAPSHOT_SIZE (MAX_STACK_SIZE / 2 * 3)
/* Of a copy that cannot take the whole stack, one part in this many is from its top. */
#define TAIL_SHARE 4

/* What a page that is in swap reads as. One that was never touched reads as zeros. */
#define SWAPPED_WORD 0xfdfdfdfdfdfdfdfdULL

enum piece_use {
	PIECE_CURRENT, /* from sp, less the red zone, up */
	PIECE_TAIL,    /* if that stops short, the top of the thread's stack */
	PIECE_OTHER,   /* in Go: the goroutine's stack from the system stack, and the reverse */
	STACK_PIECES,
};

struct piece_extent {
	__u64 address;
	__u32 size;
	__u32 rest : 31;   /* of that stack, beyond the piece */
	__u32 has_top : 1; /* otherwise `rest` runs to the end of the region */
};

/* The words that lead from a thread to its goroutine, in the order in which they are followed. */
enum go_word {
	GO_CURRENT,   /* thread-local: the g that runs, which may be the system stack's */
	GO_THREAD,    /* its m */
	GO_GOROUTINE, /* that one's curg */
	GO_LOW,	      /* the bounds of that one's stack */
	GO_HIGH,
	GO_SAVED_SP, /* where it left that stack */
	GO_SAVED_IP,
	GO_SYSTEM_SP, /* where the thread left the system stack */
	GO_WORDS,
};

struct found_word {
	__u64 address, value;
};

/* How many more large copies a thread may send in vain. Only the collector writes these. */
struct stack_credit {
	__u32 tid;
	__s32 credit;
};

#define STACK_CREDITS 4096
