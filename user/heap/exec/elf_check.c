#include "heap/exec/elf_check.h"

#include <elf.h>
#include <string.h>

#include "arch.h"
#include "heap/exec/files.h"

#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_CHAIN 256
#define NOWHERE UINT64_MAX

struct program {
	int fd;
	bool damaged; /* a read has failed, or a list has no end */
	uint64_t segments, segment_count;
	uint64_t loader, dynamic, strings, symbols, hashes; /* offsets in the file, or 0 */
	bool runs_code_early;
};

bool is_instrument(const char *name)
{
	static const char prefixes[][20] = {
		"libasan.",	"libtsan.",   "liblsan.",      "libhwasan.",	     "libubsan.",
		"libclang_rt.", "vgpreload_", "libheaptrack_", "libc_malloc_debug.", "libmemusage.",
	};

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

/* Gives zeros where it fails, which end every list. */
static void load(struct program *program, void *bytes, size_t size, uint64_t offset)
{
	if (file_read_at(program->fd, bytes, size, offset) == (ssize_t)size)
		return;
	memset(bytes, 0, size);
	program->damaged = true;
}

/* Cuts a long one short. */
static void load_text(struct program *program, char *text, size_t size, uint64_t offset)
{
	ssize_t length = file_read_at(program->fd, text, size - 1, offset);

	program->damaged |= length <= 0;
	text[length > 0 ? length : 0] = '\0';
}

static Elf64_Phdr segment_at(struct program *program, uint64_t index)
{
	Elf64_Phdr segment;

	load(program, &segment, sizeof(segment), program->segments + index * sizeof(segment));
	return segment;
}

/* Its tag is DT_NULL after the last. */
static Elf64_Dyn dynamic_at(struct program *program, uint64_t index)
{
	Elf64_Dyn entry;

	load(program, &entry, sizeof(entry),
	     index < MAX_DYNAMIC_ENTRIES ? program->dynamic + index * sizeof(entry) : NOWHERE);
	return entry;
}

static uint64_t offset_of(struct program *program, uint64_t address)
{
	for (uint64_t i = 0; address && i < program->segment_count; i++) {
		Elf64_Phdr segment = segment_at(program, i);

		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	}
	program->damaged |= address != 0;
	return 0;
}

static enum sampling read_header(struct program *program)
{
	Elf64_Ehdr header;

	load(program, &header, sizeof(header), 0);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return SAMPLING_UNSURE;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_ELF_MACHINE)
		return SAMPLING_FOREIGN;
	if ((header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
	    header.e_phentsize != sizeof(Elf64_Phdr) || header.e_phnum > MAX_SEGMENTS)
		return SAMPLING_UNSURE;
	program->segments = header.e_phoff;
	program->segment_count = header.e_phnum;
	return SAMPLING_ON;
}

static enum sampling check_loader(struct program *program, struct file_identity loader)
{
	char path[128];

	for (uint64_t i = 0; i < program->segment_count; i++) {
		Elf64_Phdr segment = segment_at(program, i);

		if (segment.p_type == PT_INTERP && !program->loader)
			program->loader = segment.p_offset;
		else if (segment.p_type == PT_DYNAMIC)
			program->dynamic = segment.p_offset;
	}
	if (!program->loader)
		return SAMPLING_STATIC;
	/* A loader works only with the libc that it came with, so it stands for both. */
	load_text(program, path, sizeof(path), program->loader);
	return path[0] == '/' && path_is(path, loader) ? SAMPLING_ON : SAMPLING_FOREIGN;
}

static void find_tables(struct program *program)
{
	uint64_t strings = 0, symbols = 0, hashes = 0;
	Elf64_Dyn entry;

	for (uint64_t i = 0; (entry = dynamic_at(program, i)).d_tag; i++) {
		if (entry.d_tag == DT_STRTAB)
			strings = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_SYMTAB)
			symbols = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_GNU_HASH)
			hashes = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_PREINIT_ARRAY)
			program->runs_code_early = true;
	}
	program->strings = offset_of(program, strings);
	program->symbols = offset_of(program, symbols);
	program->hashes = offset_of(program, hashes);
}

static enum sampling check_libraries(struct program *program)
{
	bool has_libc = false;
	Elf64_Dyn entry;

	for (uint64_t i = 0; (entry = dynamic_at(program, i)).d_tag; i++) {
		char path[128];
		const char *slash;

		if (entry.d_tag == DT_AUDIT || entry.d_tag == DT_DEPAUDIT)
			return SAMPLING_UNSURE;
		if (entry.d_tag != DT_NEEDED)
			continue;
		load_text(program, path, sizeof(path), program->strings + entry.d_un.d_val);
		slash = strrchr(path, '/');
		if (is_instrument(slash ? slash + 1 : path))
			return SAMPLING_INSTRUMENTED;
		has_libc |= !strcmp(path, "libc.so.6");
	}
	return has_libc ? SAMPLING_ON : SAMPLING_UNSURE;
}

/* Goes by the hash alone: a collision can only keep the sampler out. */
static bool defines(struct program *program, const char *name)
{
	struct {
		uint32_t buckets, first_symbol, filter_words, shift;
	} table;
	uint32_t hash = 5381, index, link = 0;
	uint64_t buckets, chains;

	for (; *name; name++)
		hash = hash * 33 + *name;
	load(program, &table, sizeof(table), program->hashes);
	if (!table.buckets)
		return false;
	buckets = program->hashes + sizeof(table) + table.filter_words * sizeof(uint64_t);
	chains = buckets + table.buckets * sizeof(index);
	load(program, &index, sizeof(index), buckets + hash % table.buckets * sizeof(index));
	for (int step = 0; index && !(link & 1); step++, index++) {
		Elf64_Sym symbol;

		program->damaged |= step == MAX_CHAIN;
		if (program->damaged)
			return false;
		load(program, &link, sizeof(link),
		     chains + (index - table.first_symbol) * sizeof(link));
		if ((link | 1) != (hash | 1))
			continue;
		load(program, &symbol, sizeof(symbol), program->symbols + index * sizeof(symbol));
		if (symbol.st_shndx != SHN_UNDEF)
			return true;
	}
	return false;
}

/* Whatever else a sanitizer that is linked in hides, it must export what it intercepts. */
static enum sampling check_symbols(struct program *program)
{
	if (!program->hashes)
		return program->runs_code_early ? SAMPLING_UNSURE : SAMPLING_ON;
	return defines(program, "malloc") && defines(program, "pthread_create")
		       ? SAMPLING_INSTRUMENTED
		       : SAMPLING_ON;
}

enum sampling elf_check(int fd, struct file_identity loader)
{
	struct program program = {.fd = fd};
	enum sampling verdict = read_header(&program);

	if (verdict == SAMPLING_ON)
		verdict = check_loader(&program, loader);
	if (verdict == SAMPLING_ON) {
		find_tables(&program);
		verdict = check_libraries(&program);
	}
	if (verdict == SAMPLING_ON)
		verdict = check_symbols(&program);
	return program.damaged ? SAMPLING_UNSURE : verdict;
}
