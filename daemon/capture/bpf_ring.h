/*
 * Reads a BPF ring buffer in place. Unlike libbpf's reader it can stop at a given position, and it
 * tells a record that is still being written from the end of the ring.
 */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"

/* All zeros: not mapped. */
struct bpf_ring {
	uint64_t *consumed;
	const uint64_t *produced;
	const uint8_t *data;
	size_t data_bytes, mapped_bytes;
};

/* Returns 0 or a negative errno. */
int bpf_ring_map(struct bpf_ring *ring, int fd, size_t data_bytes, size_t max_record_bytes);
void bpf_ring_unmap(struct bpf_ring *ring);

/* The position behind the last record that has been begun. */
uint64_t bpf_ring_end(const struct bpf_ring *ring);
bool bpf_ring_has_reached(const struct bpf_ring *ring, uint64_t position);

/* The next record, of which there must be one. Fails if it is still being written. */
bool bpf_ring_peek(const struct bpf_ring *ring, struct cursor *record);
void bpf_ring_consume(struct bpf_ring *ring);
