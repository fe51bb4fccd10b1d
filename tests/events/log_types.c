#include "log_types.h"

#include "control.h"
#include "sampler.h"

/* Whoever breaks one of these mends the tables below, and LOG_HEADER if older logs are wrong now.
 */
#define UNCHANGED(condition) _Static_assert(condition, "events have changed under the event logs")

UNCHANGED(sizeof(struct event) == 24 && sizeof(struct fault_event) == 40 &&
	  sizeof(struct count_event) == 48 && sizeof(struct unsent_event) == 56 &&
	  sizeof(struct recount_event) == 56 && sizeof(struct call_event) == 88 &&
	  sizeof(struct return_event) == 56 && sizeof(struct region_event) == 192 &&
	  sizeof(struct range_event) == 40 && sizeof(struct pages_event) == 368 &&
	  sizeof(struct process_event) == 352 && sizeof(struct thread_event) == 56 &&
	  sizeof(struct mark_event) == 88 && sizeof(struct signal_event) == 48 &&
	  sizeof(struct sample_event) == 48);
/* Flags are kept as numbers. */
UNCHANGED(RECOUNT_AFTER_LOSS == 1 && RETURN_SCAN_FOLLOWS == 1 && RETURN_MOVED_PART == 2);
UNCHANGED(PROCESS_32_BIT == 1 && MARK_FROM_ROOT_SHELL == 1 && UNSENT_SAMPLES == 1);
UNCHANGED(COUNT_RECLAIMED == 1 && SCAN_UNSURE == 1 && SCAN_HUGE == 2 && SCAN_LAST == 4 &&
	  SCAN_CUT == 8);
UNCHANGED(MAPPING_HEAP == 1 && MAPPING_STACK == 2 && MAPPING_FILE == 4 && MAPPING_SHMEM == 8 &&
	  MAPPING_DELETED == 16 && MAPPING_PATHLESS == 32 && MAPPING_ANON_INODE == 64 &&
	  MAPPING_USER_LABEL == 128);

#define SIZE(type, member) sizeof(((struct type *)0)->member)
#define VALUES(name, notation, type, first, count, stride)                                         \
	{                                                                                          \
		name, NOTATION_##notation, offsetof(struct type, first), SIZE(type, first), count, \
			stride                                                                     \
	}
#define FIELD(notation, type, member) VALUES(#member, notation, type, member, 1, 0)
#define COUNTERS(name, type, first)                                                                \
	VALUES(name, SIGNED, type, first, COUNTER_COUNT, SIZE(type, first))
#define BITS(member)                                                                               \
	VALUES(#member, HEX, pages_event, bits[0].member, TABLE_PAGES / BITS_PER_WORD,             \
	       sizeof(struct page_bits))
#define RANGE(type) FIELD(HEX, type, start), FIELD(HEX, type, end)
#define ENTRY(member) FIELD(UNSIGNED, log_entry, member)

static const char *const faults[CALL_COUNT] = {
	[FAULT_PLACED] = "placed", [FAULT_SCANNED] = "scanned", [FAULT_RUN] = "run",
	[FAULT_COPY] = "copy",	   [FAULT_DIRTY] = "dirty",	[FAULT_SWAP_IN] = "swap_in",
};

static const char *const counts[CALL_COUNT] = {
	[COUNT_CALL] = "call", [COUNT_OWN] = "own",	      [COUNT_FOREIGN] = "foreign",
	[COUNT_SKEW] = "skew", [COUNT_BASELINE] = "baseline",
};

static const char *const calls[CALL_COUNT] = {
	[CALL_MMAP] = "mmap",
	[CALL_MUNMAP] = "munmap",
	[CALL_BRK] = "brk",
	[CALL_MREMAP] = "mremap",
	[CALL_MPROTECT] = "mprotect",
	[CALL_PKEY_MPROTECT] = "pkey_mprotect",
	[CALL_MADVISE] = "madvise",
	[CALL_PROCESS_MADVISE] = "process_madvise",
	[CALL_MLOCK] = "mlock",
	[CALL_MLOCK2] = "mlock2",
	[CALL_MLOCKALL] = "mlockall",
	[CALL_SHMAT] = "shmat",
	[CALL_SHMDT] = "shmdt",
	[CALL_PRCTL] = "prctl",
	[CALL_REMAP_FILE_PAGES] = "remap_file_pages",
	[CALL_UFFDIO_MOVE] = "uffdio_move",
};

static const char *const scans[CALL_COUNT] = {
	[SCAN_FAULT] = "fault", [SCAN_CALL] = "call",	    [SCAN_FORK] = "fork",
	[SCAN_EXEC] = "exec",	[SCAN_LISTING] = "listing", [SCAN_AUDIT] = "audit",
};

static const char *const copies[CALL_COUNT] = {
	[COPY_FORCED] = "forced",
	[COPY_ALONE] = "alone",
	[COPY_UNTOLD] = "untold",
};

static const char *const processes[CALL_COUNT] = {
	[PROCESS_FORK] = "fork",     [PROCESS_JOIN] = "join",	    [PROCESS_EXEC] = "exec",
	[PROCESS_ATTACH] = "attach", [PROCESS_RECOVER] = "recover", [PROCESS_MOVE] = "move",
	[PROCESS_OOM] = "oom",	     [PROCESS_EXIT] = "exit",	    [PROCESS_LEAVE] = "leave",
};

static const char *const threads[CALL_COUNT] = {
	[THREAD_START] = "start",
	[THREAD_RENAME] = "rename",
	[THREAD_EXIT] = "exit",
};

static const char *const reports[CALL_COUNT] = {
	[SAMPLER_STATE] = "state", [SAMPLER_REFUSAL] = "refusal", [SAMPLER_BLOCK] = "block",
	[SAMPLER_FREE] = "free",   [SAMPLER_BEGIN] = "begin",
};

static const char *const outcomes[CALL_COUNT] = {
	[AUDIT_GONE] = "gone",
	[AUDIT_DONE] = "done",
	[AUDIT_NO_ROOM] = "no_room",
};

const struct log_field log_head_fields[] = {
	FIELD(UNSIGNED, event, time),  FIELD(UNSIGNED, event, space), FIELD(UNSIGNED, event, tid),
	FIELD(UNSIGNED, event, stack), FIELD(UNSIGNED, event, flags), {0},
};

#define TYPE(name, type, causes, ...)                                                              \
	{                                                                                          \
		name, sizeof(struct type), causes,                                                 \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

/* Left out is what only tells of the machine: kernel addresses, cgroups, users and devices. */
const struct log_type log_types[LOG_TYPES] = {
	[EVENT_FAULT] =
		TYPE("fault", fault_event, faults, FIELD(HEX, fault_event, address),
		     FIELD(SIGNED, fault_event, pages), FIELD(UNSIGNED, fault_event, counter),
		     FIELD(UNSIGNED, fault_event, replaced), FIELD(UNSIGNED, fault_event, write)),
	/* The actor's name shares the hint's bytes. */
	[EVENT_COUNT] = TYPE("count", count_event, counts, FIELD(SIGNED, count_event, pages),
			     FIELD(UNSIGNED, count_event, counter),
			     VALUES("hint", HEX, count_event, hint.start, 2, sizeof(__u64))),
	[EVENT_UNSENT] = TYPE("unsent", unsent_event, NULL,
			      COUNTERS("pages", unsent_event, amounts.pages[0]),
			      COUNTERS("fall", unsent_event, amounts.fall[0])),
	[EVENT_RECOUNT] =
		TYPE("recount", recount_event, NULL, COUNTERS("unseen", recount_event, unseen[0])),
	[EVENT_CALL] =
		TYPE("call", call_event, calls,
		     VALUES("args", HEX, call_event, args[0], 6, sizeof(__u64)), RANGE(call_event)),
	[EVENT_RETURN] = TYPE("return", return_event, NULL, FIELD(SIGNED, return_event, result),
			      RANGE(return_event), FIELD(UNSIGNED, return_event, mapped_pages)),
	[EVENT_REGION] =
		TYPE("region", region_event, scans, RANGE(region_event),
		     FIELD(HEX, region_event, offset), FIELD(HEX, region_event, vm_flags),
		     FIELD(UNSIGNED, region_event, inode), FIELD(UNSIGNED, region_event, mapping),
		     FIELD(TEXT, region_event, label),
		     {"file", NOTATION_TEXT, sizeof(struct region_event), FILE_NAME_BYTES, 1, 0}),
	[EVENT_GAP] = TYPE("gap", range_event, scans, RANGE(range_event)),
	[EVENT_PAGES] = TYPE("pages", pages_event, scans, RANGE(pages_event),
			     FIELD(UNSIGNED, pages_event, file_counter), BITS(resident), BITS(anon),
			     BITS(dirty), BITS(moving), BITS(swapped)),
	[EVENT_SCAN_END] = TYPE("scan_end", range_event, scans, RANGE(range_event)),
	[EVENT_PROCESS] = TYPE(
		"process", process_event, processes, FIELD(UNSIGNED, process_event, pid),
		FIELD(UNSIGNED, process_event, parent_pid),
		FIELD(UNSIGNED, process_event, parent_space), FIELD(SIGNED, process_event, status),
		FIELD(UNSIGNED, process_event, code_bytes), FIELD(HEX, process_event, stack_limit),
		FIELD(TEXT, process_event, comm), FIELD(TEXT, process_event, command)),
	[EVENT_THREAD] =
		TYPE("thread", thread_event, threads, FIELD(HEX, thread_event, stack_address),
		     FIELD(UNSIGNED, thread_event, pid), FIELD(UNSIGNED, thread_event, thread),
		     FIELD(TEXT, thread_event, comm)),
	[EVENT_MARK] = TYPE("mark", mark_event, NULL, FIELD(TEXT, mark_event, name)),
	[EVENT_SIGNAL] = TYPE("signal", signal_event, NULL, FIELD(SIGNED, signal_event, signal),
			      FIELD(SIGNED, signal_event, code), FIELD(HEX, signal_event, address),
			      FIELD(HEX, signal_event, stack_pointer)),
	/* Its registers and bytes may be secrets. */
	[EVENT_SNAPSHOT] = TYPE("snapshot", snapshot_event, NULL, {0}),
	[EVENT_PERF_MAP] =
		TYPE("perf_map", perf_map_event, NULL, FIELD(UNSIGNED, perf_map_event, size)),
	[EVENT_LIST_WANTED] = TYPE("list_wanted", event, NULL, {0}),
	[EVENT_SAMPLE] = TYPE("sample", sample_event, reports,
			      VALUES("values", HEX, sample_event, values[0], 3, sizeof(__u64))),
	[EVENT_SCRIPT] = TYPE("script", event, NULL, {0}),
	[EVENT_NAMES] = TYPE("names", event, NULL, {0}),
	[EVENT_COPY] =
		TYPE("copy", copy_event, copies, RANGE(copy_event), FIELD(TEXT, copy_event, actor)),

	[LOG_BEGIN] = TYPE("begin", log_entry, NULL, ENTRY(adopt)),
	[LOG_WORK] = TYPE("work", log_entry, NULL, {0}),
	[LOG_FINISH] = TYPE("finish", log_entry, NULL, {0}),
	[LOG_CLOCK] = TYPE("clock", log_entry, NULL, {0}),
	[LOG_CPUS] = TYPE("cpus", log_entry, NULL, ENTRY(online)),
	[LOG_LOSSES] = TYPE("losses", log_entry, NULL, ENTRY(events), ENTRY(stacks)),
	[LOG_AUDIT] = TYPE("audit", log_entry, outcomes, FIELD(HEX, log_entry, reached)),
	[LOG_LIST] = TYPE("list", log_entry, NULL, {0}),
	[LOG_LISTED] = TYPE("listed", log_entry, NULL, ENTRY(pid)),
	[LOG_LIST_END] = TYPE("list_end", log_entry, NULL, {0}),
	[LOG_KERNEL] = TYPE("kernel", log_entry, NULL, ENTRY(pid), ENTRY(resident), ENTRY(anon),
			    FIELD(TEXT, log_entry, mark)),
};
