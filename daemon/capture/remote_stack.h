/*
 * Adds the user memory to the record of a thread that is off the CPU: its stack, and what its language
 * runtime needs. This runs the sampler's own code from bpf/, so the record is like any of the sampler's.
 * Reading can block.
 */
#pragma once

#include "base/cursor.h"
#include "base/scope.h"

#include "sighting.h"

struct remote_stack;

/* Borrows the descriptor of the sampler's map of managed programs. Returns NULL when out of memory. */
struct remote_stack *remote_stack_new(int managed_programs_fd);
void remote_stack_free(struct remote_stack *remote);

/* Room for MAX_SIGHTING_RECORD_BYTES: the record as the kernel sent it. */
struct sample_record *remote_stack_record(struct remote_stack *remote);

/* Returns the whole record, which lasts until the next is put in its place. */
struct cursor remote_stack_complete(struct remote_stack *remote, const struct sighting *sighting,
                                    const struct task_facts *facts);
