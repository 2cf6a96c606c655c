#include "unwind/walk.h"

/*
 * Time goes with the bytes read and the instructions followed. These bound what a hostile file can
 * cost: for one stack, and on average, so that it cannot starve the sampling of other processes.
 */
enum {
	MAX_STACK_COST_BYTES = 4 * MIB,
	MEAN_STACK_COST_BYTES = 128 * KIB,
	MAX_DEBT_BYTES = 64 * MIB,
	INSTRUCTION_COST_BYTES = 8,
};

static uint64_t cost_bytes(const struct walk *walk)
{
	return walk->bytes_read + walk->unwinder->examiner.explorer.followed * INSTRUCTION_COST_BYTES;
}

void walk_settle_cost(const struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;

	unwinder->debt_bytes += cost_bytes(walk);
	unwinder->debt_bytes -= min(unwinder->debt_bytes, (uint64_t)MEAN_STACK_COST_BYTES);
	unwinder->debt_bytes = min(unwinder->debt_bytes, (uint64_t)MAX_DEBT_BYTES);
	unwinder->examiner.explorer.followed = 0;
}

static int read_metered(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	const struct metered_code *metered = (const struct metered_code *)source;

	metered->walk->bytes_read += size;
	return source_read(metered->inner, offset, bytes, size);
}

int walk_meter_code(struct walk *walk, const struct code *code, struct metered_code *ret)
{
	*ret = (struct metered_code){ { read_metered, code->source->size }, code->source, walk, *code };
	ret->code.source = &ret->source;

	uint64_t allowed_bytes = MEAN_STACK_COST_BYTES + MAX_DEBT_BYTES - walk->unwinder->debt_bytes;
	return cost_bytes(walk) < min(allowed_bytes, (uint64_t)MAX_STACK_COST_BYTES) ? 0 : -E2BIG;
}

int walk_examine_site(struct walk *walk, const struct code *code, enum site_question question,
                      uint64_t elf_address, struct site *ret)
{
	struct metered_code metered;
	int r = walk_meter_code(walk, code, &metered);

	if (r == 0)
		r = site_examine(&walk->unwinder->examiner, &metered.code, question, elf_address, ret);
	if (r == 0)
		site_cache_put(&walk->unwinder->cache, site_key_of(code, question, elf_address), ret);
	return r;
}

enum unwind_end walk_end_for_error(int error)
{
	switch (error) {
	case -EAGAIN:
		return UNWIND_PENDING;
	case -EIO:
		return UNWIND_UNREADABLE_FILE;
	case -EFAULT:
		return UNWIND_STACK_CUT;
	case -EXDEV:
		return UNWIND_NO_GOROUTINE;
	case -ENODATA:
		return UNWIND_NO_RULE;
	case -E2BIG:
		return UNWIND_TOO_COSTLY;
	default:
		return UNWIND_BAD_RULE;
	}
}
