/* The function and the state that a recorder looks for, and the note that leads to them. */
#include "arch.h"
#include "heap/sampler/internal.h"

#define TEXT(token) #token
#define NUMBER(macro) TEXT(macro)

/* The kernel finds a semaphore by its offset in the file, so it cannot be in .bss. */
__attribute__((section(".data"))) struct sampler_state sampler_state;

// clang-format off
__asm__(".pushsection .text\n"
	".globl sampler_report\n"
	".hidden sampler_report\n"
	".type sampler_report, @function\n"
	"sampler_report:\n"
	".cfi_startproc\n" PROBED_FUNCTION "\n"
	".cfi_endproc\n"
	".size sampler_report, . - sampler_report\n"
	".popsection\n"
	".pushsection .note.rssblame, \"a\", @note\n"
	".balign 4\n"
	".long 2f - 1f, 4f - 3f, " NUMBER(SAMPLER_NOTE_TYPE) "\n"
	"1: .asciz \"" SAMPLER_NOTE_NAME "\"\n"
	"2: .balign 4\n"
	"3: .long sampler_report - .\n"
	".long sampler_state - .\n"
	"4: .popsection\n");
// clang-format on
