#include "symbols/unwind/rule.h"

#include <dwarf.h>
#include <glib.h>

#include "symbols/unwind/cfi.h"
#include "symbols/unwind/go_rule.h"
#include "symbols/unwind/paths.h"

/* The dynamic loader's entry point has no CFI. Its last call is within this many bytes. */
#define ENTRY_STUB_SIZE 96

/* DWARF expressions are reduced to terms once, so that unwinding need not interpret them. */
struct reduction {
	const struct frame_description *description;
	uint64_t address;
	struct term stack[8];
	size_t depth;
};

static bool push(struct reduction *reduction, int base, uint64_t offset)
{
	if (base < 0 || reduction->depth == G_N_ELEMENTS(reduction->stack))
		return false;
	reduction->stack[reduction->depth++] =
		(struct term){.base = base, .offset = (int32_t)offset};
	return true;
}

/* A PLT's expression uses the low bits of ip, which loading does not change. */
static bool push_register(struct reduction *reduction, uint64_t column, uint64_t offset)
{
	int index = processor_register(column, reduction->description->is_32_bit);

	if (index == REGISTER_IP)
		return push(reduction, BASE_ZERO, reduction->address + offset);
	return push(reduction, index, offset);
}

static void add_to_term(struct term *term, uint64_t amount)
{
	if (term->load)
		term->addend = (int16_t)(term->addend + amount);
	else
		term->offset = (int32_t)(term->offset + amount);
}

static bool load_term(struct term *term)
{
	if (term->load)
		return false;
	term->load = true;
	return true;
}

static bool is_constant(const struct term *term)
{
	return term->base == BASE_ZERO && !term->load;
}

static bool combine(struct term *left, const struct term *right, uint8_t operation)
{
	if (!is_constant(right) || (operation != DW_OP_plus && !is_constant(left)))
		return false;
	switch (operation) {
	case DW_OP_plus:
		add_to_term(left, right->offset);
		return true;
	case DW_OP_and:
		left->offset &= right->offset;
		return true;
	case DW_OP_ge:
		left->offset = left->offset >= right->offset;
		return true;
	case DW_OP_shl:
		left->offset = (int32_t)((uint32_t)left->offset << (right->offset & 31));
		return true;
	default:
		return false;
	}
}

static bool apply_operation(struct reduction *reduction, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(reduction, BASE_ZERO, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(reduction, BASE_ZERO, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(reduction, op->atom - DW_OP_breg0, op->number);
	if (op->atom == DW_OP_bregx)
		return push_register(reduction, op->number, op->number2);
	if (op->atom == DW_OP_regx)
		return push_register(reduction, op->number, 0);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(reduction, BASE_CFA, 0);
	if (!reduction->depth)
		return false;

	struct term *top = &reduction->stack[reduction->depth - 1];

	switch (op->atom) {
	case DW_OP_stack_value:
		return true;
	case DW_OP_deref:
		return load_term(top);
	case DW_OP_plus_uconst:
		add_to_term(top, op->number);
		return true;
	default:
		return --reduction->depth && combine(top - 1, top, op->atom);
	}
}

static bool reduce(struct reduction *reduction, const Dwarf_Op *ops, size_t count,
		   struct term *term)
{
	reduction->depth = 0;
	for (size_t i = 0; i < count; i++)
		if (!apply_operation(reduction, &ops[i]))
			return false;
	if (!reduction->depth)
		return false;
	*term = reduction->stack[reduction->depth - 1];
	return term->base != BASE_ZERO;
}

void rule_add_change(struct rule *rule, int index, struct term value)
{
	rule->changed[rule->changed_count] = index;
	rule->values[rule->changed_count++] = value;
}

/*
 * libdw does not tell "undefined" from "not mentioned", and some versions leave one of the
 * callee-saved registers out. So a register without a rule keeps its value.
 */
static enum rule_kind add_register(struct rule *rule, struct reduction *reduction,
				   Dwarf_Frame *frame, unsigned column)
{
	int index = processor_register(column, reduction->description->is_32_bit);
	Dwarf_Op buffer[3], *ops;
	struct term value;
	size_t count;

	if (dwarf_frame_register(frame, (int)column, buffer, &ops, &count) != 0)
		return RULE_NONE;
	if (!count && index == REGISTER_IP)
		return ops ? RULE_OUTERMOST : RULE_NONE;
	if (!count)
		return RULE_KNOWN;

	uint8_t last = ops[count - 1].atom;

	if (!reduce(reduction, ops, count, &value) ||
	    (last != DW_OP_stack_value && last != DW_OP_regx && !load_term(&value)))
		return RULE_NONE;
	if (index != REGISTER_SP || value.base != BASE_CFA || value.load || value.offset)
		rule_add_change(rule, index, value);
	return RULE_KNOWN;
}

static enum rule_kind read_row(struct rule *rule, struct reduction *reduction, Dwarf_Frame *frame)
{
	const struct frame_description *description = reduction->description;
	enum rule_kind kind = RULE_KNOWN;
	Dwarf_Op *ops;
	size_t count;

	if (processor_register(description->return_column, description->is_32_bit) != REGISTER_IP ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 ||
	    !reduce(reduction, ops, count, &rule->cfa) || rule->cfa.base == BASE_CFA)
		return RULE_NONE;
	for (unsigned column = 0; kind == RULE_KNOWN && column <= description->return_column;
	     column++)
		kind = add_register(rule, reduction, frame, column);
	return kind;
}

/* musl has no CFI for the code that a signal's handler returns to. */
static void notice_signal_return(struct rule *rule, const struct eh_frame *frames, uint64_t address)
{
	const struct elf_layout *layout = frames->layout;
	uint8_t code[16];

	if (!read_at(frames->fd, code, sizeof(code), elf_layout_part(layout, address).offset))
		return;

	struct signal_frame frame = processor_signal_frame(code, layout->is_32_bit);

	for (unsigned i = 0; i < frame.count; i++) {
		struct term saved = {.base = REGISTER_SP,
				     .offset = frame.offset + (int)i * (layout->is_32_bit ? 4 : 8),
				     .load = true};

		rule->kind = RULE_KNOWN;
		rule->is_signal = true;
		if (frame.registers[i] == REGISTER_SP)
			rule->cfa = saved;
		else if (frame.registers[i] >= 0)
			rule_add_change(rule, frame.registers[i], saved);
	}
}

static bool is_in_entry_stub(const struct eh_frame *frames, uint64_t address)
{
	uint64_t at = frames->layout->entry;

	if (!at || address - at >= ENTRY_STUB_SIZE)
		return false;

	struct code *code = code_create(frames->fd, frames->layout);

	for (bool goes_on = true; goes_on && at <= address;) {
		struct instruction instruction = code_instruction(code, at);

		at += instruction.length;
		goes_on = instruction.operation < OP_JUMP;
	}
	code_destroy(code);
	return at > address;
}

enum rule_search rule_find(struct rule *rule, const struct eh_frame *frames, uint64_t address)
{
	const struct elf_layout *layout = frames->layout;
	struct frame_description description;

	*rule = (struct rule){RULE_NONE};
	if (!eh_frame_find(frames, address, &description)) {
		/* Go has a .debug_frame too, but that does not tell where stacks are switched. */
		bool is_go = go_rule_find(rule, frames->fd, layout, address);

		if (is_go || !eh_frame_find_debug(frames, address, &description)) {
			if (!is_go)
				notice_signal_return(rule, frames, address);
			rule->is_entry = is_in_entry_stub(frames, address);
			return is_go ? FOUND_IN_GO : FOUND_NOTHING;
		}
	}

	struct reduction reduction = {&description, address, .depth = 0};
	struct cfi_row row = cfi_row_create(&description, address);

	if (row.frame)
		rule->kind = read_row(rule, &reduction, row.frame);
	rule->is_signal = description.is_signal;
	rule->is_entry = description.start == layout->entry;
	cfi_row_destroy(&row);
	return description.start == address ? FOUND_AT_START : FOUND_INSIDE;
}
