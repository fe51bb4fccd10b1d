/* Marks for rssblame traces. Header only, for C and C++; harmless in an untraced program. */
#ifndef RSSBLAME_H
#define RSSBLAME_H

#include <sys/syscall.h>

#define RSSBLAME_MARK_ADVICE 0x72737362
#define RSSBLAME_MARK_MAX 63

/* Puts a mark called `name` (cut at 63 bytes) into the trace. Leaves errno alone. */
static __inline__ void rssblame_mark(const char *name)
{
	/* The tracer can read only resident pages, and the stack in use is resident. */
	char copy[RSSBLAME_MARK_MAX + 1];
	long call = SYS_madvise;
	int length = 0;

	for (; length < RSSBLAME_MARK_MAX && name[length]; length++)
		copy[length] = name[length];
	copy[length] = '\0';
	/* No libc call: its first use could fault pages in between the mark and the caller. */
#if defined(__x86_64__)
	__asm__ __volatile__("syscall"
			     : "+a"(call)
			     : "D"(copy), "S"(0L), "d"((long)RSSBLAME_MARK_ADVICE)
			     : "rcx", "r11", "memory");
#elif defined(__i386__)
	__asm__ __volatile__("int $0x80"
			     : "+a"(call)
			     : "b"(copy), "c"(0L), "d"((long)RSSBLAME_MARK_ADVICE)
			     : "memory");
#else
	(void)call; /* rssblame traces x86 programs only */
#endif
}

#endif
