/* A library, or with -DENTRY=main a program, that touches memory in a function called NAME. */
#include "touch.h"

#ifndef NAME
#define NAME fill
#endif
#ifndef ENTRY
#define ENTRY run
#endif

int ENTRY(void);

FRAME void NAME(void)
{
	touch();
}

int ENTRY(void)
{
	NAME();
	return 0;
}
