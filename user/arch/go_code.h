/* What the recorder must know of the Go runtime's assembly. */
#pragma once

#include <stdint.h>

/*
 * A function that only aligns sp for a call into C loads the old one right after it, as asmcgocall
 * does on the system stack. For the code at that offset of a file: how far above sp it lies, or -1.
 */
int go_code_old_sp(int fd, uint64_t offset);
