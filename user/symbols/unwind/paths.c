#include "symbols/unwind/paths.h"

#define MAX_INSTRUCTIONS 60000
/* No frame is this large, so sums of offsets cannot overflow. */
#define MAX_OFFSET (1 << 28)

static const struct term unknown = {.base = BASE_UNKNOWN};

struct code *code_create(int fd, const struct elf_layout *layout)
{
	struct code *code = g_new(struct code, 1);

	code->fd = fd;
	code->callees = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	code->layout = layout;
	code->word_size = layout->is_32_bit ? 4 : 8;
	code->budget = MAX_INSTRUCTIONS;
	for (size_t i = 0; i < CODE_PAGES; i++)
		code->pages[i].number = 0;
	return code;
}

void code_destroy(struct code *code)
{
	g_hash_table_unref(code->callees);
	g_free(code);
}

static void read_page(const struct code *code, struct code_page *page, uint64_t first)
{
	memset(page->bytes, TRAP_BYTE, sizeof(page->bytes));
	for (size_t i = 0; i < code->layout->segment_count; i++) {
		const struct elf_part *segment = &code->layout->segments[i];
		uint64_t before = segment->address - first;

		if (before >= sizeof(page->bytes))
			before = 0;

		uint64_t skipped = first + before - segment->address;

		if (skipped < segment->size)
			read_at(code->fd, page->bytes + before,
				MIN(segment->size - skipped, sizeof(page->bytes) - before),
				segment->offset + skipped);
	}
}

const uint8_t *code_bytes(struct code *code, uint64_t address)
{
	uint64_t number = address / CODE_PAGE_SIZE;
	struct code_page *page = &code->pages[number % CODE_PAGES];

	if (page->number != number + 1) {
		/* A read costs as much as this many instructions. */
		code->budget -= 16;
		page->number = number + 1;
		read_page(code, page, number * CODE_PAGE_SIZE - CODE_MARGIN);
	}
	return page->bytes + CODE_MARGIN + address % CODE_PAGE_SIZE;
}

static struct instruction decode(struct code *code, uint64_t address)
{
	code->budget--;
	return instruction_decode(code_bytes(code, address), address, code->layout->is_32_bit);
}

struct instruction code_instruction(struct code *code, uint64_t address)
{
	struct instruction instruction = decode(code, address);

	if (instruction.operation != OP_CALL || !code->layout->is_32_bit)
		return instruction;

	/* 32-bit code learns its address from a function that only loads its return address. */
	struct instruction load = decode(code, instruction.target);

	if (load.operation == OP_LOAD && load.base == REGISTER_SP && !load.offset &&
	    decode(code, instruction.target + load.length).operation == OP_RETURN) {
		instruction.operation = OP_OTHER;
		instruction.reg = load.reg;
	}
	return instruction;
}

struct instruction code_call_before(struct code *code, uint64_t address)
{
	return instruction_before(code_bytes(code, address), address, code->layout->is_32_bit);
}

bool is_preserved(const struct code *code, unsigned index)
{
	return processor_preserved_registers(code->layout->is_32_bit) >> index & 1;
}

struct term term_plus(struct term term, int64_t amount)
{
	int64_t sum = amount + (term.load ? term.addend : term.offset);

	if (term.base == BASE_UNKNOWN || ABS(sum) > (term.load ? INT16_MAX : MAX_OFFSET))
		return unknown;
	if (term.load)
		term.addend = (int16_t)sum;
	else
		term.offset = (int32_t)sum;
	return term;
}

static unsigned find_slot(const struct path *path, struct term place)
{
	unsigned i = 0;

	while (i < path->slot_count && !same_term(path->slots[i].place, place))
		i++;
	return i;
}

bool path_has_written(const struct path *path, struct term place)
{
	return find_slot(path, place) < path->slot_count;
}

struct term path_read(const struct path *path, struct term place)
{
	unsigned slot = find_slot(path, place);

	if (slot < path->slot_count)
		return path->slots[slot].value;
	if (place.load || place.base == BASE_UNKNOWN)
		return unknown;
	place.load = true;
	return place;
}

/* Of new slots, only those that may matter to a caller are worth the room. */
static void write_slot(struct path *path, struct term place, struct term value, bool may_matter)
{
	unsigned slot = find_slot(path, place);

	if (slot < path->slot_count)
		path->slots[slot].value = value;
	else if (may_matter && place.base != BASE_UNKNOWN && slot < PATH_SLOTS)
		path->slots[path->slot_count++] = (struct slot){place, value};
}

static struct term pop(struct path *path, int word_size)
{
	struct term *sp = &path->registers[REGISTER_SP], value = path_read(path, *sp);
	unsigned slot = find_slot(path, *sp);

	if (slot < path->slot_count)
		path->slots[slot] = path->slots[--path->slot_count];
	*sp = term_plus(*sp, word_size);
	return value;
}

static void apply(const struct code *code, struct path *path, const struct instruction *instruction)
{
	struct term *registers = path->registers, *sp = &registers[REGISTER_SP], result = unknown;
	struct term value = instruction->reg == NO_REGISTER ? unknown : registers[instruction->reg];
	struct term place = instruction->base == NO_REGISTER
				    ? unknown
				    : term_plus(registers[instruction->base], instruction->offset);

	switch (instruction->operation) {
	case OP_PROBED:
		path->was_probed = true;
		result = place;
		break;
	case OP_SET:
		result = place;
		break;
	case OP_LOAD:
		result = path_read(path, place);
		break;
	case OP_STORE:
		write_slot(path, place, value,
			   value.base != BASE_UNKNOWN && !value.load && !value.offset &&
				   is_preserved(code, value.base));
		return;
	case OP_PUSH:
		*sp = term_plus(*sp, -code->word_size);
		write_slot(path, *sp, value, true);
		return;
	case OP_POP:
		result = pop(path, code->word_size);
		break;
	case OP_LEAVE:
		*sp = registers[REGISTER_FP];
		registers[REGISTER_FP] = pop(path, code->word_size);
		return;
	case OP_CALL:
	case OP_CALL_INDIRECT:
		for (unsigned i = 0; i < REGISTER_IP; i++)
			if (i != REGISTER_SP && !is_preserved(code, i))
				registers[i] = unknown;
		return;
	default:
		break;
	}
	if (instruction->reg == REGISTER_SP && result.base == BASE_UNKNOWN && !path->sp_was_moved) {
		path->sp_was_moved = true;
		result = (struct term){.base = BASE_MOVED};
	}
	if (instruction->reg != NO_REGISTER)
		registers[instruction->reg] = result;
}

struct path path_start(uint64_t address)
{
	struct path path = {address, .call_sp = unknown};

	for (unsigned i = 0; i < REGISTER_IP; i++)
		path.registers[i].base = i;
	return path;
}

struct search {
	GQueue pending;
	GHashTable *seen;
};

/* Paths that meet with different stacks both go on, so that their disagreement shows. */
static void add_path(struct search *search, const struct path *path, uint64_t address)
{
	const struct term *sp = &path->registers[REGISTER_SP];
	uint64_t key = address ^ (uint64_t)sp->offset << 36 ^ (uint64_t)sp->base << 56;

	if (g_hash_table_add(search->seen, GSIZE_TO_POINTER(key))) {
		struct path *copy = g_memdup2(path, sizeof(*path));

		copy->address = address;
		g_queue_push_tail(&search->pending, copy);
	}
}

bool paths_follow(struct code *code, const struct path *start, int limit, path_visitor *visit,
		  void *context)
{
	struct search search = {G_QUEUE_INIT, g_hash_table_new(NULL, NULL)};
	enum verdict verdict = PATH_GOES_ON;
	bool has_time = true;

	add_path(&search, start, start->address);
	while (has_time && verdict != ALL_PATHS_END && search.pending.length) {
		g_autofree struct path *path = g_queue_pop_head(&search.pending);

		while ((has_time = limit-- > 0 && code->budget > 0)) {
			struct instruction instruction = code_instruction(code, path->address);

			verdict = visit(context, path, &instruction);
			if (verdict != PATH_GOES_ON)
				break;
			apply(code, path, &instruction);
			path->address += instruction.length;
			if (instruction.operation == OP_BRANCH || instruction.operation == OP_JUMP)
				add_path(&search, path, instruction.target);
			if (instruction.operation >= OP_CALL && instruction.operation <= OP_BRANCH)
				add_path(&search, path, path->address);
			if (instruction.operation >= OP_CALL)
				break;
		}
	}
	g_queue_clear_full(&search.pending, g_free);
	g_hash_table_unref(search.seen);
	return has_time;
}
