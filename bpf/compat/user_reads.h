/* Reading many small objects of the current process, in the fastest way that each kernel allows. */
#pragma once

#include "page_tables.h"

/* Makes the reader forget the page tables that it saw, since they may have changed. */
static __always_inline void begin_user_reads(struct user_reader *reader, __u64 mm)
{
	reader->mm = mm;
	reader->serial = memo_mix(reader->serial, mm);
}

static __always_inline struct known_table *known_table(struct user_reader *reader, __u64 address)
{
	return &reader->tables[address / TABLE_BYTES % KNOWN_TABLES];
}

__noinline int learn_table(struct user_reader *reader, __u64 address)
{
	struct table_walk walk;

	if (!reader)
		return 0;
	walk = walk_tables(reader->mm, address);
	*known_table(reader, address) = (struct known_table){
		.tag = reader->serial + address / TABLE_BYTES,
		.table = walk.shift == PAGE_SHIFT && address < USER_ADDRESS_END ? walk.table : 0};
	return 0;
}

/* Like kernel_address(), but mostly with one load. It gives 0 for a huge page too. */
static __always_inline __u64 find_user_byte(struct user_reader *reader, __u64 address)
{
	struct known_table *known = known_table(reader, address);
	__u64 entry;

	if (known->tag != reader->serial + address / TABLE_BYTES)
		learn_table(reader, address);
	if (!known->table)
		return 0;
	entry = read_word(known->table + address / PAGE_SIZE % TABLE_PAGES * sizeof(__u64));
	return entry_has_frame(entry)
		       ? machine.direct_map + entry_frame(entry) + address % PAGE_SIZE
		       : 0;
}

/* Where user_field() can read the bytes, until the next call. Those that are absent read as 0. */
static __always_inline const void *open_user(struct user_reader *reader, __u64 address, __u64 size)
{
	__u64 byte = has_plain_reads() && address % PAGE_SIZE + size <= PAGE_SIZE
			     ? find_user_byte(reader, address)
			     : 0;

	if (byte)
		return (void *)byte;
	barrier_var(size);
	bpf_probe_read_user(reader->copy, size & USER_OBJECT_MASK, (void *)address);
	return has_plain_reads() ? (void *)as_number(reader->copy) : reader->copy;
}

/* The word at that offset, which is a multiple of 8. */
static __always_inline __u64 user_word(const void *object, __u64 offset)
{
	if (has_plain_reads())
		return read_word((__u64)object + offset);
	barrier_var(offset);
	return *(const __u64 *)(object + (offset & USER_OBJECT_MASK & ~7));
}

/* A smaller field is in the low bits. */
static __always_inline __u64 user_field(const void *object, __u64 offset)
{
	return user_word(object, offset & ~7) >> (offset & 7) * 8;
}

/* For what is read once: it costs a call, but no code. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
