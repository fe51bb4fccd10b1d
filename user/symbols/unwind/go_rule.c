#include "symbols/unwind/go_rule.h"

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
	if (frame.outermost) {
		rule->kind = RULE_OUTERMOST;
	} else if (!frame.switches_stack) {
		rule->kind = RULE_KNOWN;
		rule->cfa = (struct term){.base = REGISTER_SP,
					  .offset = (int32_t)(frame.size - RETURN_ADDRESS_OFFSET)};
		add_saved(rule, REGISTER_IP, RETURN_ADDRESS_OFFSET);
		if (frame.size)
			add_saved(rule, REGISTER_FP, GO_FRAME_POINTER_OFFSET);
	}
	return true;
}
