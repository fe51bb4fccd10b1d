/* What the recorder must know of the Go runtime's assembly. */
#pragma once

#include <stdint.h>

#define GO_CODE_BYTES 8

/*
 * A function that only aligns sp for a call into C loads the old one right after it, as asmcgocall
 * does on the system stack. For the code after a call: how far above sp it lies, or -1.
 */
int go_code_old_sp(const uint8_t code[GO_CODE_BYTES]);
