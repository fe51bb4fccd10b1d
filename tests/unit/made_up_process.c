#include "made_up_process.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "python.h"

#define SET(address, ...)                                                                          \
	set_words(process, address, (uint64_t[]){__VA_ARGS__},                                     \
		  sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

enum {
	IMAGE = 0x400000,
	TEXTS = IMAGE + 0x800,
	DATA = 0x402000,
	MAIN_ARENA = DATA,
	PARAMETERS = DATA + 0xa00,
	VTABLE = DATA + 0xb10,
	ABI_VTABLE = DATA + 0xb40,
	TYPE_TYPE = DATA + 0xd00,
	POINT_TYPE = DATA + 0xe00,
	ZEROS = 0x403000,
	ROOT = ZEROS + 0x1000,
	THREAD_HEAP = 0x4000000,
	MAPPED = 0x8000000,
	POOL = 0x8010000,
	LEAF = 0x9000000,
	SLAB = 0x9500000,
	LARGE = SLAB + 0x1000,
};

static const char texts[] = "7Session\0N10__cxxabiv117__class_type_infoE\0type\0Point";
enum {
	SESSION_NAME = TEXTS,
	ABI_NAME = TEXTS + 9,
	TYPE_NAME = TEXTS + 43,
	POINT_NAME = TEXTS + 48
};

static const char smaps[] = "400000-402000 r-xp 00000000 08:01 7 /bin/app\n"
			    "402000-403000 rw-p 00002000 08:01 7 /bin/app\n"
			    "403000-604000 rw-p 00000000 00:00 0\nAnonymous: 8 kB\n"
			    "1000000-1002000 rw-p 00000000 00:00 0 [heap]\nAnonymous: 4 kB\n"
			    "4000000-4001000 rw-p 00000000 00:00 0\nAnonymous: 4 kB\n"
			    "8000000-8014000 rw-p 00000000 00:00 0\nAnonymous: 8 kB\n"
			    "9000000-9510000 rw-p 00000000 00:00 0\nAnonymous: 16 kB\n";

static void put(int fd, const void *bytes, size_t size, uint64_t offset)
{
	g_assert_true(pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size);
}

static void set_page(const struct made_up_process *process, uint64_t address, uint64_t entry)
{
	put(process->source.pagemap, &entry, sizeof(entry), address / PAGE_BYTES * sizeof(entry));
}

uint64_t made_up_word(const struct made_up_process *process, uint64_t address)
{
	uint64_t word = 0;

	g_assert_true(pread(process->source.memory, &word, sizeof(word), (off_t)address) >= 0);
	return word;
}

void made_up_set(struct made_up_process *process, uint64_t address, uint64_t value)
{
	put(process->source.memory, &value, sizeof(value), address);
	set_page(process, address, UINT64_C(1) << 63);
	g_array_append_val(process->words, address);
}

void made_up_swap_out(struct made_up_process *process, uint64_t address)
{
	static const char line[] = "Swap: 4 kB\n";

	set_page(process, address, UINT64_C(1) << 62);
	put(process->source.smaps, line, strlen(line), strlen(smaps));
}

static void set_words(struct made_up_process *process, uint64_t address, const uint64_t *words,
		      size_t count)
{
	for (size_t i = 0; i < count; i++)
		made_up_set(process, address + i * sizeof(*words), words[i]);
}

static void write_image(struct made_up_process *process)
{
	Elf64_Ehdr header = {ELFMAG "\2", .e_phoff = sizeof(header), .e_phnum = 2};
	Elf64_Phdr segments[] = {{PT_LOAD, PF_R | PF_X, .p_vaddr = IMAGE},
				 {PT_LOAD, PF_R | PF_W, DATA - IMAGE, DATA,
				  .p_filesz = ZEROS - DATA, .p_memsz = ROOT + (2 << 20) - DATA}};

	put(process->file, &header, sizeof(header), 0);
	put(process->file, segments, sizeof(segments), sizeof(header));
	put(process->file, texts, sizeof(texts), TEXTS - IMAGE);
	SET(VTABLE - 16, 0, MADE_UP_TYPE_INFO);
	SET(MADE_UP_TYPE_INFO, ABI_VTABLE, SESSION_NAME, ABI_VTABLE, ABI_NAME);
	SET(ABI_VTABLE - 8, MADE_UP_TYPE_INFO + 16);
	SET(TYPE_TYPE, 1, TYPE_TYPE, 0, TYPE_NAME);
	SET(POINT_TYPE, 1, TYPE_TYPE, 0, POINT_NAME);
	SET(POINT_TYPE + PYTHON_TYPE_FLAGS, PYTHON_TYPE_IS_READY);
}

static uint64_t masked(uint64_t chunk, uint64_t link)
{
	return link ^ (chunk + 16) / PAGE_BYTES;
}

static void write_arena(struct made_up_process *process, uint64_t arena, uint64_t top,
			uint64_t next, uint64_t size)
{
	SET(arena + 96, top);
	SET(arena + 2128, arena + 2112, arena + 2112, 0, 0, next, 0, 0, size);
}

/* 8 Sessions, a fastbin of 3, a cached chunk, a free one, one more Session; and 2 large blocks. */
static void write_glibc(struct made_up_process *process)
{
	const uint64_t key = 0x1234567812345678, arena = THREAD_HEAP + 48;
	uint64_t at = MADE_UP_HEAP;

	for (; at < MADE_UP_FASTBIN; at += 144)
		SET(at + 8, 144 | 1, VTABLE);
	SET(MAIN_ARENA + 16, at);
	for (unsigned i = 0; i < 3; i++, at += 32)
		SET(at + 8, 32 | 1, masked(at, i < 2 ? at + 32 : 0));
	SET(at + 8, 48 | 1, masked(at, 0), key);
	SET(ZEROS, key);
	SET(at + 48 + 8, 512 | 1);
	SET(at + 560, 512, 144, VTABLE);
	at += 704;
	SET(at + 8, (MADE_UP_HEAP + 0x2000 - at) | 1);
	write_arena(process, MAIN_ARENA, at, arena, 0x2000);
	SET(PARAMETERS, 0x10000, 0x10000, MADE_UP_HEAP, 64);
	SET(MAPPED, 0, 0x10000 | 2);
	SET(THREAD_HEAP, arena, 0, 0x1000);
	write_arena(process, arena, THREAD_HEAP + 2256 + 1008, MAIN_ARENA, 0x1000);
	SET(THREAD_HEAP + 2256 + 8, 1008 | 5);
	SET(THREAD_HEAP + 2256 + 1008 + 8, (0x1000 - 2256 - 1008) | 1);
}

/* A slab of 16 regions of 256 bytes, of which 12 are live; a large block; and a dirty extent. */
static void write_jemalloc(struct made_up_process *process)
{
	const uint64_t record = MADE_UP_SLAB_RECORD, entries = LEAF + SLAB / PAGE_BYTES * 8;

	SET(ROOT, LEAF);
	SET(entries, UINT64_C(12) << 48 | record | 1, UINT64_C(36) << 48 | (record + 128), 0, 0, 0,
	    record + 128, record + 256);
	SET(record, 1 << 12 | 12 << 20 | 4 << 28, SLAB, 0x1000, 0, 0, 0, 0, 0, 0xf);
	SET(record + 128, 36 << 20, LARGE + 64, 0x5000);
	SET(record + 256, 1 << 17, LARGE + 0x5000, 0x1000);
	SET(SLAB + 1024, VTABLE);
	SET(LARGE + 0x5000, 1);
}

/* Four blocks of 32 bytes: three Points, and one that is free. */
static void write_pool(struct made_up_process *process)
{
	SET(POOL, 3, POOL + 48 + 96, 0, 0, UINT64_C(1) << 32,
	    (UINT64_C(16384) - 32) << 32 | (48 + 128));
	for (uint64_t block = POOL + 48; block < POOL + 48 + 96; block += 32)
		SET(block, 1, POINT_TYPE);
	SET(POOL + 48 + 96, 0);
}

static int open_file(void *process, uint64_t start G_GNUC_UNUSED, uint64_t end G_GNUC_UNUSED)
{
	return dup(((struct made_up_process *)process)->file);
}

struct made_up_process *made_up_process_create(void)
{
	struct made_up_process *process = g_new(struct made_up_process, 1);

	*process =
		(struct made_up_process){{memfd_create("mem", 0), memfd_create("pagemap", 0),
					  memfd_create("smaps", 0), UINT64_MAX, open_file, process},
					 memfd_create("app", 0),
					 g_array_new(FALSE, FALSE, sizeof(uint64_t))};
	g_assert_true(!ftruncate(process->source.memory, 1 << 28) &&
		      !ftruncate(process->file, ZEROS - IMAGE));
	put(process->source.smaps, smaps, strlen(smaps), 0);
	write_image(process);
	write_glibc(process);
	write_jemalloc(process);
	write_pool(process);
	return process;
}

void made_up_process_destroy(struct made_up_process *process)
{
	close(process->source.memory);
	close(process->source.pagemap);
	close(process->source.smaps);
	close(process->file);
	g_array_unref(process->words);
	g_free(process);
}

static void ignore(void *context G_GNUC_UNUSED, int64_t done G_GNUC_UNUSED,
		   int64_t total G_GNUC_UNUSED)
{
}

struct census_result *made_up_census(const struct made_up_process *process)
{
	struct census_result *result = g_new(struct census_result, 1);

	census_take(&process->source, &(struct census_progress){ignore, NULL}, result);
	return result;
}
