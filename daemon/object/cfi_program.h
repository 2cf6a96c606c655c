/* Runs call frame instructions. */
#pragma once

#include "object/cfi_record.h"
#include "object/frame_rule.h"

/* The row of an FDE that holds at an address within it. Fails as cfi_read_fde() does. */
int cfi_rule_at(const struct fde *fde, const struct source *source, uint64_t elf_address,
                struct frame_rule *ret);
