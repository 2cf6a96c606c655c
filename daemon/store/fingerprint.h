/*
 * A 64-bit hash of each stack's contents, which is the same in every segment. It is keyed anew in each
 * process, so among a million stacks two share one with a chance of 1 in 30 million.
 */
#pragma once

#include "store/dictionary.h"

/* Indexed by node, from 0 for the empty stack. The caller frees it. NULL when out of memory. */
uint64_t *fingerprint_stacks(const struct dictionary *dictionary);
