/* Only its rules, which are in .debug_frame, tell the size of the middle frame. It needs no libc.
 */
#ifdef __LP64__
#define AX "%rax"
#define SP "%rsp"
#define EXIT "mov $60, %eax; xor %edi, %edi; syscall"
#else
#define AX "%eax"
#define SP "%esp"
#define EXIT "mov $1, %eax; xor %ebx, %ebx; int $0x80"
#endif

volatile int seen;

void opaque(void);

__attribute__((used)) void leaf(void)
{
	seen++;
}

__attribute__((used)) void outer(void)
{
	opaque();
	seen++;
}

__asm__(".text; .cfi_sections .debug_frame\n"
	".globl _start; _start: xor %ebp, %ebp; call outer; " EXIT "; hlt\n"
	"opaque: .cfi_startproc\n"
	"mov $40, %eax; sub " AX ", " SP "; .cfi_adjust_cfa_offset 40\n"
	"call leaf\n"
	"mov $40, %eax; add " AX ", " SP "; .cfi_adjust_cfa_offset -40\n"
	"ret; .cfi_endproc");
