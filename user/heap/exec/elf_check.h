/* Whether an ELF program can take the sampler. The file may be hostile. */
#pragma once

#include "heap/exec/handover.h"
#include "sampler.h"

/* SAMPLING_ON, or why not. */
enum sampling elf_check(int fd, struct file_identity loader);

/* Whether a library's file name is that of a sanitizer, or of another watcher of the heap. */
bool is_instrument(const char *name);
