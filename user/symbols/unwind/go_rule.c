#include "symbols/unwind/go_rule.h"

#include "arch/go_code.h"
#include "symbols/files/bytes.h"
#include "symbols/files/go_table.h"

static void add_saved(struct rule *rule, int index, int32_t offset)
{
	rule_add_change(rule, index,
			(struct term){.base = BASE_CFA, .offset = offset, .load = true});
}

bool go_rule_find(struct rule *rule, int fd, const struct elf_layout *layout, uint64_t address)
{
	struct go_frame frame;

	if (!go_table_frame(fd, layout, address, &frame))
		return false;
	if (frame.outermost || frame.role == GO_PARKS) {
		rule->kind = RULE_OUTERMOST;
		return true;
	}

	uint8_t code[GO_CODE_BYTES];
	int old_sp = frame.switches_stack && read_at(fd, code, sizeof(code),
						     elf_layout_part(layout, address + 1).offset)
			     ? go_code_old_sp(code)
			     : -1;
	int32_t size = (int32_t)(frame.size - RETURN_ADDRESS_OFFSET);

	if (old_sp >= 0) {
		rule->cfa = (struct term){old_sp, (int16_t)size, REGISTER_SP, .load = true};
	} else if (!frame.switches_stack || frame.role) {
		rule->cfa = (struct term){size, .base = REGISTER_SP};
		rule->go_role = frame.role;
	} else {
		return true;
	}
	rule->kind = RULE_KNOWN;
	add_saved(rule, REGISTER_IP, RETURN_ADDRESS_OFFSET);
	if (frame.size)
		add_saved(rule, REGISTER_FP, GO_FRAME_POINTER_OFFSET);
	return true;
}
