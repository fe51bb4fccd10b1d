/* Reading many small objects of the current process, in the fastest way that each kernel allows. */
#pragma once

#include "page_tables.h"

static __always_inline struct known_table *known_table(struct user_reader *reader, __u64 address)
{
	return &reader->tables[address / TABLE_BYTES % KNOWN_TABLES];
}

__noinline int learn_table(struct user_reader *reader, __u64 address)
{
	struct table_walk walk;

	if (!reader)
		return 0;
	walk = walk_tables_to(reader->mm, address, PAGE_SHIFT + TABLE_SHIFT);
	*known_table(reader, address) = (struct known_table){0};
	if (1ULL << walk.shift == TABLE_BYTES && address < USER_ADDRESS_END &&
	    (entry_is_table(walk.entry) || entry_is_huge(walk.entry)))
		*known_table(reader, address) = (struct known_table){
			reader->seed + address / TABLE_BYTES, walk.entry,
			walk.table + address / TABLE_BYTES % TABLE_PAGES * sizeof(__u64)};
	return 0;
}

/* Like kernel_address(), but mostly with two loads. The kernel clears an entry to free a table. */
static __always_inline __u64 find_user_byte(struct user_reader *reader, __u64 address)
{
	struct known_table *known = known_table(reader, address);
	__u64 entry, within = TABLE_BYTES - 1;

	if (known->tag != reader->seed + address / TABLE_BYTES ||
	    read_word(known->place) != known->entry)
		learn_table(reader, address);
	entry = known->entry;
	if (entry_is_table(entry)) {
		entry = read_word(machine.direct_map + entry_table(entry) +
				  address / PAGE_SIZE % TABLE_PAGES * sizeof(__u64));
		within = PAGE_SIZE - 1;
	}
	return mapped_byte(entry, within, address);
}

static __always_inline const void *copy_user(struct user_reader *reader, __u64 address, __u64 size)
{
	barrier_var(size);
	bpf_probe_read_user(reader->copy, size & USER_OBJECT_MASK, (void *)address);
	return has_plain_reads() ? (void *)as_number(reader->copy) : reader->copy;
}

static __always_inline bool is_in_one_page(__u64 address, __u64 size)
{
	return has_plain_reads() && address % PAGE_SIZE + size <= PAGE_SIZE;
}

/* Where user_word() can read the bytes, until the next call. Those that are absent read as 0. */
static __always_inline const void *open_user(struct user_reader *reader, __u64 address, __u64 size)
{
	__u64 byte = is_in_one_page(address, size) ? find_user_byte(reader, address) : 0;

	return byte ? (void *)byte : copy_user(reader, address, size);
}

/* The same for bytes that lie further on in the object that is open, which is at `address`. */
static __always_inline const void *open_more(struct user_reader *reader, const void *object,
					     __u64 address, __u64 offset, __u64 size)
{
	if (is_in_one_page(address, offset + size) && offset < PAGE_SIZE &&
	    (__u64)object != as_number(reader->copy))
		return object + offset;
	return copy_user(reader, address + offset, size);
}

/* The word at that offset, which is a multiple of 8. */
static __always_inline __u64 user_word(const void *object, __u64 offset)
{
	if (!has_plain_reads()) {
		barrier_var(offset);
		offset &= USER_OBJECT_MASK & ~7;
	}
	return opened_word(object, offset);
}

/* A smaller field is in the low bits. */
static __always_inline __u64 user_field(const void *object, __u64 offset)
{
	return user_word(object, offset & ~7) >> (offset & 7) * 8;
}

/*
 * `most` is one less than a power of two. No loop has a branch inside, since Linux 6.1 refuses one
 * that the compiler enters in the middle.
 */
static __always_inline __u64 mix_user_words(__u64 hash, const void *object, __u64 count, __u64 most)
{
	__u64 i = 0;

	barrier_var(count);
	count &= most;
	barrier_var(count);
	if (!count)
		return hash;
#pragma nounroll
	do
		hash = memo_mix(hash, opened_word(object, i * sizeof(__u64)));
	while (++i < count);
	return hash;
}

/* For what is read once: it costs a call, but no code. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
