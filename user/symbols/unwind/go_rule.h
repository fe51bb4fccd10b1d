/* Unwind rules from Go's function table. */
#pragma once

#include "symbols/unwind/rule.h"

/* Returns whether the address is in Go code. The rule may stay RULE_NONE all the same. */
bool go_rule_find(struct rule *rule, int fd, const struct elf_layout *layout, uint64_t address);
