#include "capture/bpf_ring.h"

#include <linux/bpf.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/error.h"
#include "capture/secret_memory.h"

int bpf_ring_map(struct bpf_ring *ring, int fd, size_t data_bytes, size_t max_record_bytes)
{
	size_t page_bytes = getpagesize();

	/* The kernel offers the data twice in a row. No record reaches further into the second copy. */
	ring->data_bytes = data_bytes;
	ring->mapped_bytes =
		page_bytes + data_bytes + align_up(max_record_bytes + BPF_RINGBUF_HDR_SZ, page_bytes);
	if (!(ring->consumed = secret_memory_map(page_bytes, PROT_READ | PROT_WRITE, fd, 0)) ||
	    !(ring->produced = secret_memory_map(ring->mapped_bytes, PROT_READ, fd, page_bytes)))
		return negative_errno();
	ring->data = (const uint8_t *)ring->produced + page_bytes;
	return 0;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
	secret_memory_unmap(ring->consumed, getpagesize());
	secret_memory_unmap(ring->produced, ring->mapped_bytes);
	*ring = (struct bpf_ring){ 0 };
}

uint64_t bpf_ring_end(const struct bpf_ring *ring)
{
	return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}

bool bpf_ring_has_reached(const struct bpf_ring *ring, uint64_t position)
{
	return *ring->consumed >= position;
}

static const uint8_t *next_header(const struct bpf_ring *ring)
{
	return ring->data + (*ring->consumed & (ring->data_bytes - 1));
}

/* With BPF_RINGBUF_BUSY_BIT. The sampler discards no record. */
static uint32_t next_length(const struct bpf_ring *ring)
{
	return __atomic_load_n((const uint32_t *)next_header(ring), __ATOMIC_ACQUIRE);
}

bool bpf_ring_peek(const struct bpf_ring *ring, struct cursor *record)
{
	uint32_t length = next_length(ring);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return false;
	*record = cursor_over(next_header(ring) + BPF_RINGBUF_HDR_SZ, length);
	return true;
}

void bpf_ring_consume(struct bpf_ring *ring)
{
	uint64_t size = align_up(BPF_RINGBUF_HDR_SZ + next_length(ring), 8);

	__atomic_store_n(ring->consumed, *ring->consumed + size, __ATOMIC_RELEASE);
}
