/* Follows a file's machine code along all its paths, and tracks the registers and the stack. */
#pragma once

#include "arch/instruction.h"
#include "symbols/unwind/rule.h"

#define CODE_PAGE_SIZE 2048
#define CODE_PAGES 16
#define PATH_SLOTS 16

/* The code of a file, for the time of one question. */
struct code {
	int fd;
	const struct elf_layout *layout;
	int word_size;
	int budget;	     /* the instructions that may still be decoded */
	GHashTable *callees; /* for its user to note what they do */
	struct code_page {
		uint64_t number; /* plus one */
		uint8_t bytes[CODE_MARGIN + CODE_PAGE_SIZE + CODE_MARGIN];
	} pages[CODE_PAGES];
};

struct code *code_create(int fd, const struct elf_layout *layout);
void code_destroy(struct code *code);

/* CODE_MARGIN bytes on either side are valid until the next call. Absent ones are traps. */
const uint8_t *code_bytes(struct code *code, uint64_t address);
struct instruction code_instruction(struct code *code, uint64_t address);
/* The call or system call that ends there, or else an OP_STOP. */
struct instruction code_call_before(struct code *code, uint64_t address);
/* Whether a callee must leave that register as it was. sp does not count. */
bool is_preserved(const struct code *code, unsigned index);

/* Values are terms of the registers at the path's start. One that is not known has this base. */
#define BASE_UNKNOWN NO_REGISTER
/* What sp was when it first took an unknown value, as by aligning it. */
#define BASE_MOVED REGISTER_IP

struct term term_plus(struct term term, int64_t amount);

static inline bool same_term(struct term a, struct term b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

struct path {
	uint64_t address;
	struct term registers[REGISTER_IP];
	struct slot {
		struct term place, value;
	} slots[PATH_SLOTS]; /* what it has written to the stack */
	uint8_t slot_count;
	bool sp_was_moved;
	bool was_probed; /* sp was set by the end of a loop of stack probes */

	/* These are the visitor's. */
	bool passed_call, had_frame;
	struct term call_sp;
};

bool path_has_written(const struct path *path, struct term place);
/* The word at `place`, which is known unless the path has overwritten it with the unknown. */
struct term path_read(const struct path *path, struct term place);

enum verdict { PATH_GOES_ON, PATH_ENDS, ALL_PATHS_END };

/* Sees each instruction before its effect. */
typedef enum verdict path_visitor(void *context, struct path *path,
				  const struct instruction *instruction);

struct path path_start(uint64_t address);
/* Breadth first, and over calls. False if it gave up after `limit` instructions. */
bool paths_follow(struct code *code, const struct path *start, int limit, path_visitor *visit,
		  void *context);
