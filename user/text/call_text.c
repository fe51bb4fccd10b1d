#include "text/call_text.h"

#include <inttypes.h>
#include <linux/mman.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include "arch.h"

/* Newer than the oldest kernel headers that the program builds with. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif
#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif

#define MAX_ARGUMENTS 6

/* A list of these ends with a NULL name. */
struct constant {
	uint64_t value;
	const char *name;
};

#define NAMED(constant) constant, #constant

static const struct constant protections[] = {
	{NAMED(PROT_READ)},	 {NAMED(PROT_WRITE)},	{NAMED(PROT_EXEC)}, {NAMED(PROT_SEM)},
	{NAMED(PROT_GROWSDOWN)}, {NAMED(PROT_GROWSUP)}, {0, NULL},
};

static const struct constant map_types[] = {
	{NAMED(MAP_FILE)},	{NAMED(MAP_SHARED)},
	{NAMED(MAP_PRIVATE)},	{NAMED(MAP_SHARED_VALIDATE)},
	{NAMED(MAP_DROPPABLE)}, {0, NULL},
};

static const struct constant map_flags[] = {
	{NAMED(MAP_FIXED)},	{NAMED(MAP_ANONYMOUS)},	      {ARCH_MAP_FLAG(NAMED)},
	{NAMED(MAP_NORESERVE)}, {NAMED(MAP_POPULATE)},	      {NAMED(MAP_NONBLOCK)},
	{NAMED(MAP_GROWSDOWN)}, {NAMED(MAP_DENYWRITE)},	      {NAMED(MAP_EXECUTABLE)},
	{NAMED(MAP_LOCKED)},	{NAMED(MAP_STACK)},	      {NAMED(MAP_HUGETLB)},
	{NAMED(MAP_SYNC)},	{NAMED(MAP_FIXED_NOREPLACE)}, {0, NULL},
};

static const struct constant remap_flags[] = {
	{NAMED(MREMAP_MAYMOVE)}, {NAMED(MREMAP_FIXED)}, {NAMED(MREMAP_DONTUNMAP)}, {0, NULL}};

static const struct constant advice[] = {
	{NAMED(MADV_NORMAL)},	      {NAMED(MADV_RANDOM)},
	{NAMED(MADV_SEQUENTIAL)},     {NAMED(MADV_WILLNEED)},
	{NAMED(MADV_DONTNEED)},	      {NAMED(MADV_FREE)},
	{NAMED(MADV_REMOVE)},	      {NAMED(MADV_DONTFORK)},
	{NAMED(MADV_DOFORK)},	      {NAMED(MADV_MERGEABLE)},
	{NAMED(MADV_UNMERGEABLE)},    {NAMED(MADV_HUGEPAGE)},
	{NAMED(MADV_NOHUGEPAGE)},     {NAMED(MADV_DONTDUMP)},
	{NAMED(MADV_DODUMP)},	      {NAMED(MADV_WIPEONFORK)},
	{NAMED(MADV_KEEPONFORK)},     {NAMED(MADV_COLD)},
	{NAMED(MADV_PAGEOUT)},	      {NAMED(MADV_POPULATE_READ)},
	{NAMED(MADV_POPULATE_WRITE)}, {NAMED(MADV_DONTNEED_LOCKED)},
	{NAMED(MADV_COLLAPSE)},	      {NAMED(MADV_HWPOISON)},
	{NAMED(MADV_SOFT_OFFLINE)},   {NAMED(MADV_GUARD_INSTALL)},
	{NAMED(MADV_GUARD_REMOVE)},   {0, NULL},
};

static const struct constant lock_flags[] = {{NAMED(MLOCK_ONFAULT)}, {0, NULL}};

static const struct constant lock_all_flags[] = {
	{NAMED(MCL_CURRENT)}, {NAMED(MCL_FUTURE)}, {NAMED(MCL_ONFAULT)}, {0, NULL}};

static const struct constant attach_flags[] = {
	{NAMED(SHM_RDONLY)}, {NAMED(SHM_RND)}, {NAMED(SHM_REMAP)}, {NAMED(SHM_EXEC)}, {0, NULL}};

static const struct constant prctl_options[] = {{NAMED(PR_SET_VMA)}, {0, NULL}};
static const struct constant vma_options[] = {{NAMED(PR_SET_VMA_ANON_NAME)}, {0, NULL}};

static void append_constant(GString *text, uint64_t value, const struct constant *names)
{
	while (names->name && names->value != value)
		names++;
	if (names->name)
		g_string_append(text, names->name);
	else
		g_string_append_printf(text, "%#" PRIx64, value);
}

/* Continues a list such as "A|B", with the bits that have no name in hexadecimal. */
static void append_flags(GString *text, uint64_t value, const struct constant *names)
{
	for (; names->name; names++) {
		if (!(value & names->value))
			continue;
		g_string_append_printf(text, "%s%s", text->len ? "|" : "", names->name);
		value &= ~names->value;
	}
	if (value || !text->len)
		g_string_append_printf(text, "%s%#" PRIx64, text->len ? "|" : "", value);
}

static void append_map_flags(GString *text, uint64_t value)
{
	uint64_t huge_page_order = value >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;

	append_constant(text, value & MAP_TYPE, map_types);
	append_flags(text, value & ~(MAP_TYPE | huge_page_order << MAP_HUGE_SHIFT), map_flags);
	if (huge_page_order)
		g_string_append_printf(text, "|%" PRIu64 "<<MAP_HUGE_SHIFT", huge_page_order);
}

enum notation { NO_ARGUMENT, POINTER, SIZE, INT, HEX, CONSTANT, FLAGS, PROTECTION, MAPPING };

struct parameter {
	enum notation notation;
	const struct constant *names; /* for CONSTANT and FLAGS */
};

struct call_form {
	const char *name;
	struct parameter parameters[MAX_ARGUMENTS];
	bool returns_address;
};

/* clang-format off */
#define PLAIN(notation) {notation, NULL}
#define RANGE PLAIN(POINTER), PLAIN(SIZE)

static const struct call_form forms[CALL_COUNT] = {
	[CALL_NONE] = {"unknown",
		{PLAIN(HEX), PLAIN(HEX), PLAIN(HEX), PLAIN(HEX), PLAIN(HEX), PLAIN(HEX)}, true},
	[CALL_MMAP] = {"mmap",
		{RANGE, PLAIN(PROTECTION), PLAIN(MAPPING), PLAIN(INT), PLAIN(HEX)}, true},
	[CALL_MUNMAP] = {"munmap", {RANGE}, false},
	[CALL_BRK] = {"brk", {PLAIN(POINTER)}, true},
	[CALL_MREMAP] = {"mremap",
		{RANGE, PLAIN(SIZE), {FLAGS, remap_flags}, PLAIN(POINTER)}, true},
	[CALL_MPROTECT] = {"mprotect", {RANGE, PLAIN(PROTECTION)}, false},
	[CALL_PKEY_MPROTECT] = {"pkey_mprotect", {RANGE, PLAIN(PROTECTION), PLAIN(INT)}, false},
	[CALL_MADVISE] = {"madvise", {RANGE, {CONSTANT, advice}}, false},
	[CALL_PROCESS_MADVISE] = {"process_madvise",
		{PLAIN(INT), RANGE, {CONSTANT, advice}, PLAIN(HEX)}, false},
	[CALL_MLOCK] = {"mlock", {RANGE}, false},
	[CALL_MLOCK2] = {"mlock2", {RANGE, {FLAGS, lock_flags}}, false},
	[CALL_MLOCKALL] = {"mlockall", {{FLAGS, lock_all_flags}}, false},
	[CALL_SHMAT] = {"shmat", {PLAIN(INT), PLAIN(POINTER), {FLAGS, attach_flags}}, true},
	[CALL_SHMDT] = {"shmdt", {PLAIN(POINTER)}, false},
	[CALL_PRCTL] = {"prctl",
		{{CONSTANT, prctl_options}, {CONSTANT, vma_options}, RANGE, PLAIN(POINTER)}, false},
	[CALL_REMAP_FILE_PAGES] = {"remap_file_pages",
		{RANGE, PLAIN(PROTECTION), PLAIN(SIZE), PLAIN(MAPPING)}, false},
	[CALL_UFFDIO_MOVE] = {"uffdio_move", {RANGE, PLAIN(POINTER), PLAIN(HEX)}, false},
};
/* clang-format on */

static const struct call_form *form_of(enum call_name name)
{
	return &forms[(unsigned int)name < CALL_COUNT ? name : CALL_NONE];
}

static char *decode(const struct parameter *parameter, uint64_t value)
{
	GString *text = g_string_new(NULL);

	switch (parameter->notation) {
	case POINTER:
		if (value)
			g_string_printf(text, "%#" PRIx64, value);
		else
			g_string_assign(text, "NULL");
		break;
	case SIZE:
		g_string_printf(text, "%" PRIu64, value);
		break;
	case INT:
		g_string_printf(text, "%d", (int)value);
		break;
	case CONSTANT:
		append_constant(text, (uint32_t)value, parameter->names);
		break;
	case FLAGS:
		append_flags(text, (uint32_t)value, parameter->names);
		break;
	case PROTECTION:
		if (value == PROT_NONE)
			g_string_assign(text, "PROT_NONE");
		else
			append_flags(text, value, protections);
		break;
	case MAPPING:
		append_map_flags(text, (uint32_t)value);
		break;
	default:
		g_string_printf(text, "%#" PRIx64, value);
	}
	return g_string_free(text, FALSE);
}

const char *call_text_name(enum call_name name)
{
	return form_of(name)->name;
}

char **call_text_arguments(const struct change *call)
{
	const struct parameter *parameters = form_of(call->call.name)->parameters;
	GPtrArray *arguments = g_ptr_array_new();
	size_t count = MAX_ARGUMENTS;

	/* Without MREMAP_FIXED, the register of the new address holds leftovers. */
	if (call->call.name == CALL_MREMAP && !(call->call.args[3] & MREMAP_FIXED))
		count = 4;
	for (size_t i = 0; i < count && parameters[i].notation != NO_ARGUMENT; i++)
		g_ptr_array_add(arguments, decode(&parameters[i], call->call.args[i]));
	g_ptr_array_add(arguments, NULL);
	return (char **)g_ptr_array_free(arguments, FALSE);
}

const char *call_text_error(const struct change *call)
{
	const char *name;

	if (call->call.result >= 0 || call->call.result < -MAX_ERRNO)
		return NULL;
	name = strerrorname_np((int)-call->call.result);
	/* The numbers that libc has no name for tell the kernel to restart the call. */
	return name ? name : "ERESTART";
}

char *call_text_result(const struct change *call)
{
	const char *error = call_text_error(call);

	if (error)
		return g_strdup_printf("-1 %s (%s)", error, g_strerror((int)-call->call.result));
	if (form_of(call->call.name)->returns_address)
		return g_strdup_printf("%#" PRIx64, (uint64_t)call->call.result);
	return g_strdup_printf("%" PRId64, call->call.result);
}

char *call_text(const struct change *call)
{
	g_auto(GStrv) arguments = call_text_arguments(call);
	g_autofree char *list = g_strjoinv(", ", arguments);
	g_autofree char *result = call_text_result(call);

	return g_strdup_printf("%s(%s) = %s", call_text_name(call->call.name), list, result);
}

struct short_text signal_text(int number)
{
	const char *name = sigabbrev_np(number);

	return name ? short_printf("SIG%s", name) : short_printf("signal %d", number);
}
