/* Finds .eh_frame by its looks, in a file whose headers do not say where it is. */
#pragma once

#include "object/segments.h"

/* Blocks. Returns -ENOENT if there is none in the first 256 MiB. */
int cfi_search_eh_frame(const struct segments *segments, const struct source *source, uint8_t pointer_size,
                        uint64_t *ret_elf_address);
