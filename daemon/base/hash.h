/* Hashes for tables. They are seeded anew in every run, so never store one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_number(uint64_t number);
