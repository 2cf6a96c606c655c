#include "process/module.h"

#include <string.h>

#include "base/arith.h"

enum {
	MAX_WANTED_BLOCKS = 128
};

void module_want_file(struct module *module)
{
	if (module->wants_file)
		return;
	module->wants_file = true;
	module->next_needy = *module->needy_list;
	*module->needy_list = module_ref(module);
}

static int want_block(struct module *module, uint64_t index)
{
	if (module->unavailable || module->stale)
		return -ENOENT;
	array_each(wanted, &module->wanted)
		if (*wanted == index)
			return -EAGAIN;

	/* What does not fit now is asked for again by the next attempt. */
	if (module->wanted.count < MAX_WANTED_BLOCKS && array_push(&module->wanted, index) < 0)
		return -ENOMEM;
	module_want_file(module);
	return -EAGAIN;
}

static int read_blocks(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	struct module *module = (struct module *)source;
	int r = 0;

	if (!range_fits(offset, size, source->size))
		return -ERANGE;
	if (size > MAX_WANTED_BLOCKS * MODULE_BLOCK_BYTES / 2)
		return -EFBIG;
	for (size_t done = 0, step; done < size; done += step) {
		uint64_t index = (offset + done) / MODULE_BLOCK_BYTES,
			 within = (offset + done) % MODULE_BLOCK_BYTES;
		struct block *block = map_get(&module->blocks, index);

		step = min(size - done, MODULE_BLOCK_BYTES - within);
		if (!block) {
			r = want_block(module, index);
			continue;
		}
		block->recently_used = true;
		memcpy((char *)bytes + done, block->bytes + within, step);
	}
	return r;
}

struct module *module_new(struct object *object, struct mapped_file *file, const struct found_file *found,
                          uint64_t base, struct module **needy_list)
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
	if (map_get(&module->blocks, block->index) || map_put(&module->blocks, block->index, block) < 0)
		free(block);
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
