#include "process/module.h"

#include <string.h>
#include <sys/uio.h>

#include "base/arith.h"
#include "base/clock.h"

enum {
	MAX_WANTED_RUNS = 128,
	MAX_BLOCKS_AT_ONCE = 4096, /* until the owner next looks at its budget */
};

void module_want_file(struct module *module)
{
	if (module->wants_file)
		return;
	module->wants_file = true;
	module->next_needy = *module->needy_list;
	*module->needy_list = module_ref(module);
}

static int want_run(struct module *module, uint64_t index)
{
	if (module->unavailable || module->stale)
		return -ENOENT;
	array_each(wanted, &module->wanted)
		if (*wanted == index)
			return -EAGAIN;

	/* What does not fit now is asked for again by the next attempt. */
	if (module->wanted.count < MAX_WANTED_RUNS && array_push(&module->wanted, index) < 0)
		return -ENOMEM;
	module_want_file(module);
	return -EAGAIN;
}

/* Returns NULL where that would mean waiting, and if the file has changed. A worker then sees to it. */
static struct block *read_at_once(struct module *module, uint64_t index)
{
	uint64_t offset = index * MODULE_BLOCK_BYTES;
	size_t size = min(module->source.size - offset, (uint64_t)MODULE_BLOCK_BYTES);
	bool can = module->reads_at_once && module->fd >= 0 && !module->stale;
	scoped(free) struct block *block = can ? malloc(sizeof(*block) + size) : NULL;

	if (!block)
		return NULL;
	*block = (struct block){ index };

	ssize_t got = preadv2(module->fd, &(struct iovec){ block->bytes, size }, 1, module->base + offset,
	                      RWF_NOWAIT);
	if (got < 0 && errno != EAGAIN)
		module->reads_at_once = false;
	if (got != (ssize_t)size || !file_stamp_equal(file_glance_at(module->fd).stamp, module->stamp))
		return NULL;
	module->held_ns = monotonic_ns();
	module_add_block(module, take(block));
	return map_get(&module->blocks, index);
}

static int read_blocks(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	struct module *module = (struct module *)source;
	int r = 0;

	if (!range_fits(offset, size, source->size))
		return -ERANGE;
	if (size > MAX_WANTED_RUNS * MODULE_RUN_BLOCKS * MODULE_BLOCK_BYTES / 2)
		return -EFBIG;
	for (size_t done = 0, step; done < size; done += step) {
		uint64_t index = (offset + done) / MODULE_BLOCK_BYTES,
			 within = (offset + done) % MODULE_BLOCK_BYTES;
		struct block *block = map_get(&module->blocks, index);

		step = min(size - done, MODULE_BLOCK_BYTES - within);
		if (!block && r == 0 && *module->blocks_added < MAX_BLOCKS_AT_ONCE)
			block = read_at_once(module, index);
		if (!block) {
			r = want_run(module, align_down(index, MODULE_RUN_BLOCKS));
			continue;
		}
		block->recently_used = true;
		memcpy((char *)bytes + done, block->bytes + within, step);
	}
	return r;
}

struct module *module_new(struct object *object, struct mapped_file *file, const struct found_file *found,
                          uint64_t base, struct module **needy_list, uint64_t *blocks_added)
{
	struct module *module = malloc(sizeof(*module));

	if (!module) {
		object_free(object);
		return NULL;
	}
	*module = (struct module){
		.source = { read_blocks, found->stamp.size - base },
		.references = 1,
		.object = object,
		.file = mapped_file_ref(file),
		.stamp = found->stamp,
		.base = base,
		.fd = -1,
		.needy_list = needy_list,
		.blocks_added = blocks_added,
		.is_installed = found->is_installed,
		.reads_at_once = found->is_local,
	};
	return module;
}

struct module *module_ref(struct module *module)
{
	if (module)
		module->references++;
	return module;
}

void module_unref(struct module *module)
{
	if (!module || --module->references)
		return;
	map_each(slot, &module->blocks)
		free(slot->value);
	map_done(&module->blocks);
	array_done(&module->wanted);
	object_free(module->object);
	mapped_file_unref(module->file);
	free(module);
}

void module_add_block(struct module *module, struct block *block)
{
	block->recently_used = true;
	++*module->blocks_added;
	if (map_get(&module->blocks, block->index) || map_put(&module->blocks, block->index, block) < 0)
		free(block);
}

bool module_has_run(const struct module *module, uint64_t first_index)
{
	for (uint64_t index = first_index; index < first_index + MODULE_RUN_BLOCKS; index++)
		if (index * MODULE_BLOCK_BYTES < module->source.size && !map_get(&module->blocks, index))
			return false;
	return true;
}

static bool drop_if_cold(void *value, void *context)
{
	bool cold = !((struct block *)value)->recently_used;

	if (cold)
		free(value);
	return cold;
}

void module_drop_cold_blocks(struct module *module)
{
	map_remove_if(&module->blocks, drop_if_cold, NULL);
	map_each(slot, &module->blocks)
		((struct block *)slot->value)->recently_used = false;
}
