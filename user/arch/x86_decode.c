/* Every instruction's length, and the effect of those that compilers use on the stack. */
#include "arch/instruction.h"

#include <string.h>

#include "arch.h"

#define LONGEST_INSTRUCTION 15

/*
 * What follows each opcode. m: a ModRM operand; b, w: one or two bytes; z: two or four, by the
 * operand size; v: up to eight; o: an address; B, Z: ModRM, then b or z; p: it is a prefix; x: no
 * path goes on from it.
 */
static const char first_map[] = "mmmmbzxxmmmmbzx."
				"mmmmbzxxmmmmbzxx"
				"mmmmbzp.mmmmbzp."
				"mmmmbzp.mmmmbzp."
				"................"
				"................"
				"xxxmppppzZbB...."
				"bbbbbbbbbbbbbbbb"
				"BZBBmmmmmmmmmmmm"
				"..........x....."
				"oooo....bz......"
				"bbbbbbbbvvvvvvvv"
				"BBw.xxBZx.xxxbxx"
				"mmmmbbx.mmmmmmmm"
				"bbbbbbbbzzxb...."
				"pxppx.mm......mm";
static const char second_map[] = "mmmmx.....xxxm.B"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmxxxxmmmmmmmm"
				 "......x.xxxxxxxx"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "BBBBmmm.mmmmmmmm"
				 "zzzzzzzzzzzzzzzz"
				 "mmmmmmmmmmmmmmmm"
				 "xx.mBmmmxx.mBmmm"
				 "mmmmmmmmmxBmmmmm"
				 "mmBmBBBm........"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmx";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MAP_FIRST, MAP_SECOND, MAP_WITH_BYTE = 3 };

struct encoding {
	const uint8_t *next;
	bool is_32_bit, is_vector, short_operand, short_address, has_segment;
	uint8_t rex, map, opcode;
	uint8_t extension; /* ModRM's middle field, where it selects the operation */
	uint8_t reg, rm;   /* `rm` is NO_REGISTER if that operand is in memory */
	uint8_t base;	   /* of such an operand, if it is just base + displacement */
	bool is_fixed;	   /* it has no register at all */
	int32_t displacement, immediate;
};

static uint8_t register_of(unsigned field, bool is_extended)
{
	static const uint8_t low[] = {0, 2, 1, 3, REGISTER_SP, REGISTER_FP, 4, 5};

	return is_extended ? 8 + (field & 7) : low[field & 7];
}

static int32_t take_number(struct encoding *e, unsigned size)
{
	int32_t value = 0;

	memcpy(&value, e->next, size < sizeof(value) ? size : sizeof(value));
	e->next += size;
	return size == 1 ? (int8_t)value : value;
}

static void take_prefixes(struct encoding *e)
{
	for (int i = 1; i < LONGEST_INSTRUCTION; i++, e->next++) {
		uint8_t byte = *e->next;
		bool is_rex = !e->is_32_bit && byte >> 4 == 4;

		if (!is_rex && first_map[byte] != 'p')
			break;
		e->rex = is_rex ? byte : 0;
		e->short_operand |= byte == 0x66;
		e->short_address |= byte == 0x67;
		e->has_segment |= byte == 0x64 || byte == 0x65;
	}
}

/* Returns the opcode's letter. */
static char take_opcode(struct encoding *e)
{
	uint8_t byte = *e->next++;

	e->is_vector = (byte == 0xc4 || byte == 0xc5 || byte == 0x62) &&
		       (!e->is_32_bit || *e->next >= 0xc0);
	if (e->is_vector) {
		e->map = byte == 0xc5 ? MAP_SECOND : *e->next & 7;
		e->next += byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3;
	} else if (byte == 0x0f && (*e->next == 0x38 || *e->next == 0x3a)) {
		e->map = *e->next++ == 0x38 ? 2 : MAP_WITH_BYTE;
	} else if (byte == 0x0f) {
		e->map = MAP_SECOND;
	} else {
		e->opcode = byte;
		return first_map[byte];
	}
	e->opcode = *e->next++;
	if (e->map == MAP_SECOND)
		return second_map[e->opcode];
	return e->map == MAP_WITH_BYTE ? 'B' : 'm';
}

static void take_operands(struct encoding *e)
{
	uint8_t modrm = *e->next++, mode = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	e->extension = modrm >> 3 & 7;
	e->reg = register_of(e->extension, e->rex & REX_R);
	if (mode == 3) {
		e->rm = register_of(base, e->rex & REX_B);
		return;
	}
	if (base == 4) {
		has_index = (*e->next >> 3 & 7) != 4 || (e->rex & REX_X);
		base = *e->next++ & 7;
	}

	bool has_base = mode || base != 5, is_plain = !has_index && !e->has_segment;

	e->displacement = take_number(e, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
	e->is_fixed = is_plain && !has_base;
	if (is_plain && has_base)
		e->base = register_of(base, e->rex & REX_B);
}

static unsigned immediate_size(const struct encoding *e, char form)
{
	unsigned sized = e->short_operand && !(e->rex & REX_W) ? 2 : 4;

	/* Of this group, only `test` has one. */
	if (e->map == MAP_FIRST && (e->opcode | 1) == 0xf7 && e->extension < 2)
		return e->opcode & 1 ? sized : 1;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return sized;
	case 'v':
		return e->rex & REX_W ? 8 : sized;
	case 'o':
		return e->is_32_bit || e->short_address ? 4 : 8;
	default:
		return 0;
	}
}

static struct instruction effect(enum operation operation, uint8_t reg)
{
	return (struct instruction){.operation = operation, .reg = reg, .base = NO_REGISTER};
}

/* Only whole words hold addresses. */
static struct instruction transfer(const struct encoding *e, enum operation operation, uint8_t reg,
				   uint8_t base, int32_t offset)
{
	bool is_word = e->is_32_bit ? !e->short_operand : e->rex & REX_W;

	if (!is_word || base == NO_REGISTER || reg == NO_REGISTER)
		return effect(OP_OTHER, operation == OP_STORE ? NO_REGISTER : reg);
	return (struct instruction){
		.operation = operation, .reg = reg, .base = base, .offset = offset};
}

static struct instruction arithmetic(const struct encoding *e)
{
	enum { ADD = 0, SUB = 5, XOR = 6, CMP = 7 };
	unsigned kind = e->opcode < 0x40 ? e->opcode >> 3 : e->extension;
	uint8_t destination = e->opcode < 0x40 && (e->opcode & 2) ? e->reg : e->rm;

	if (e->opcode > 0x80 && (kind == ADD || kind == SUB))
		return transfer(e, OP_SET, e->rm, e->rm,
				kind == ADD ? e->immediate : (int32_t) - (uint32_t)e->immediate);
	if (e->opcode < 0x40 && (e->opcode & 4))
		return effect(OP_OTHER, kind == CMP ? NO_REGISTER : 0);
	if (e->opcode < 0x40 && kind == XOR && e->reg == e->rm)
		return effect(OP_ZERO, e->reg);
	if (kind != CMP)
		return effect(OP_OTHER, destination);
	if (e->opcode < 0x40 && e->rm != NO_REGISTER &&
	    (e->reg == REGISTER_SP || e->rm == REGISTER_SP))
		return transfer(e, OP_PROBED, REGISTER_SP, e->reg == REGISTER_SP ? e->rm : e->reg,
				0);
	return effect(OP_OTHER, NO_REGISTER);
}

static struct instruction indirect(const struct encoding *e, uint64_t end)
{
	const uint8_t table_register = 3; /* in 32-bit stubs */
	struct instruction jump = effect(OP_JUMP_SLOT, NO_REGISTER);

	switch (e->extension) {
	case 0:
	case 1:
		return effect(OP_OTHER, e->rm);
	case 2:
		jump.operation = OP_CALL_INDIRECT;
		jump.enters_kernel = e->is_32_bit && e->has_segment && e->displacement == 16;
		return jump;
	case 4:
		jump.base = e->base;
		jump.target = e->displacement + (e->is_32_bit ? 0 : end);
		if (!e->is_fixed && !(e->is_32_bit && e->base == table_register))
			jump.operation = OP_JUMP_COMPUTED;
		return jump;
	case 6:
		return effect(OP_PUSH, e->rm);
	default:
		return effect(OP_STOP, NO_REGISTER);
	}
}

static struct instruction relative(const struct encoding *e, enum operation operation, uint64_t end)
{
	struct instruction instruction = effect(operation, NO_REGISTER);

	instruction.target = end + e->immediate;
	return instruction;
}

/* A call of the next instruction, which pops the return address or adds to it. */
static bool learns_address(const struct encoding *e)
{
	return !e->immediate &&
	       (e->next[0] >> 3 == 0x58 >> 3 || !memcmp(e->next, "\x81\x04\x24", 3));
}

static struct instruction first_map_effect(const struct encoding *e, uint64_t end)
{
	uint8_t in_opcode = register_of(e->opcode, e->rex & REX_B);
	struct instruction instruction;

	switch (e->opcode) {
	case 0x00 ... 0x3f:
	case 0x80 ... 0x83:
		instruction = arithmetic(e);
		/* Without a REX prefix, bytes 4 to 7 are the second bytes of other registers. */
		return (e->opcode & 1) || e->rex ? instruction : effect(OP_OTHER, NO_REGISTER);
	case 0x40 ... 0x4f:
	case 0x91 ... 0x97:
	case 0xb8 ... 0xbf:
		return effect(OP_OTHER, in_opcode);
	case 0x50 ... 0x57:
		return effect(OP_PUSH, in_opcode);
	case 0x58 ... 0x5f:
		return effect(OP_POP, in_opcode);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return effect(OP_PUSH, NO_REGISTER);
	case 0x8f:
	case 0x9d:
		return effect(e->extension ? OP_STOP : OP_POP, e->rm);
	case 0x63:
	case 0x69:
	case 0x6b:
		return effect(OP_OTHER, e->reg);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return relative(e, OP_BRANCH, end);
	case 0x87:
		return effect(OP_OTHER, e->rm == REGISTER_SP ? e->rm : e->reg);
	case 0x89:
		return e->rm == NO_REGISTER
			       ? transfer(e, OP_STORE, e->reg, e->base, e->displacement)
			       : transfer(e, OP_SET, e->rm, e->reg, 0);
	case 0x8b:
		return e->rm == NO_REGISTER ? transfer(e, OP_LOAD, e->reg, e->base, e->displacement)
					    : transfer(e, OP_SET, e->reg, e->rm, 0);
	case 0x8d:
		return e->is_32_bit && e->reg == e->base && !e->displacement
			       ? effect(OP_PADDING, NO_REGISTER)
			       : transfer(e, OP_SET, e->reg, e->base, e->displacement);
	case 0x90:
		return effect(OP_PADDING, NO_REGISTER);
	case 0xc1:
	case 0xc7:
	case 0xd1:
	case 0xd3:
		return effect(OP_OTHER, e->rm);
	case 0xc2:
	case 0xc3:
		instruction = effect(OP_RETURN, NO_REGISTER);
		instruction.offset = e->immediate;
		return instruction;
	case 0xc9:
		return effect(OP_LEAVE, NO_REGISTER);
	case 0xcd:
		return effect(e->immediate == INT8_MIN ? OP_SYSTEM_CALL : OP_STOP, 0);
	case 0xe8:
		return relative(e, learns_address(e) ? OP_PUSH : OP_CALL, end);
	case 0xe9:
	case 0xeb:
		return relative(e, OP_JUMP, end);
	case 0xf7:
		return effect(OP_OTHER, (e->extension | 1) == 3 ? e->rm : NO_REGISTER);
	case 0xff:
		return indirect(e, end);
	default:
		return effect(OP_OTHER, NO_REGISTER);
	}
}

static struct instruction second_map_effect(const struct encoding *e, uint64_t end)
{
	switch (e->opcode) {
	case 0x05:
		return effect(OP_SYSTEM_CALL, 0);
	case 0x1f:
		return effect(OP_PADDING, NO_REGISTER);
	case 0x40 ... 0x4f:
	case 0xaf:
	case 0xb6 ... 0xb8:
	case 0xbc ... 0xbf:
		return effect(OP_OTHER, e->reg);
	case 0x80 ... 0x8f:
		return relative(e, OP_BRANCH, end);
	default:
		return effect(OP_OTHER, NO_REGISTER);
	}
}

static struct instruction decode_one(const uint8_t *code, uint64_t address, bool is_32_bit)
{
	struct encoding e = {code, is_32_bit, .rm = NO_REGISTER, .base = NO_REGISTER};
	struct instruction instruction = effect(OP_OTHER, NO_REGISTER);

	take_prefixes(&e);

	char form = take_opcode(&e);

	if (form == 'm' || form == 'B' || form == 'Z')
		take_operands(&e);
	e.immediate = take_number(&e, immediate_size(&e, form));

	uint8_t length = e.next - code;

	if (form == 'x' || form == 'p' || length > LONGEST_INSTRUCTION ||
	    (is_32_bit && e.short_address && form != 'z'))
		instruction.operation = OP_STOP;
	else if (!e.is_vector && e.map == MAP_FIRST)
		instruction = first_map_effect(&e, address + length);
	else if (!e.is_vector && e.map == MAP_SECOND)
		instruction = second_map_effect(&e, address + length);
	instruction.length = length;
	return instruction;
}

/* The first stub of a PLT pushes the table's second word, and jumps through its third. */
static bool enters_resolver(const uint8_t *code, bool is_32_bit)
{
	const uint8_t *jump = code + 6 + (code[6] == 0xf2);

	return code[0] == 0xff && jump[0] == 0xff &&
	       ((code[1] == 0x35 && jump[1] == 0x25) ||
		(is_32_bit && code[1] == 0xb3 && jump[1] == 0xa3));
}

struct instruction instruction_decode(const uint8_t *code, uint64_t address, bool is_32_bit)
{
	struct instruction instruction = decode_one(code, address, is_32_bit);
	int32_t word = is_32_bit ? 4 : 8;
	uint8_t zeros = 0;

	/* Zeros fill the gaps between sections. A long run is cut so as to leave no single one. */
	while (zeros <= LONGEST_INSTRUCTION && !code[zeros])
		zeros++;
	if (zeros > 1) {
		instruction.operation = OP_STOP;
		instruction.length = zeros > LONGEST_INSTRUCTION ? zeros / 2 : zeros;
	}

	/* The resolver pops that word, and the index that the function's own stub has pushed. */
	if (enters_resolver(code - 6, is_32_bit) && instruction.operation == OP_JUMP_SLOT)
		instruction.offset = 2 * word;
	return instruction;
}

struct instruction instruction_before(const uint8_t *code, uint64_t address, bool is_32_bit)
{
	struct instruction found = effect(OP_STOP, NO_REGISTER);

	/* Bytes may read as either kind of call. The indirect one claims less. */
	for (unsigned length = 7; length >= 2; length--) {
		struct instruction last = decode_one(code - length, address - length, is_32_bit);

		if (last.length != length)
			continue;
		if (last.operation == OP_CALL_INDIRECT || last.operation == OP_SYSTEM_CALL)
			return last;
		if (last.operation == OP_CALL && length == 5)
			found = last;
	}
	return found;
}
