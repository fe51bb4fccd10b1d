/* rssblame's BPF programs, built as one object. Each header holds one concern. */
#include "faults.h"
#include "processes.h"
#include "requests.h"
#include "rss_stat.h"
#include "samples.h"
#include "signals.h"
#include "syscalls.h"

/* The kernel offers its tracing helpers only to programs that declare this. */
char LICENSE[] SEC("license") = "GPL";
