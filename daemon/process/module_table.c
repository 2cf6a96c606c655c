#include "process/module_table.h"

#include <string.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/log.h"
#include "process/couriers.h"
#include "process/roots.h"

enum {
	MAX_BINDINGS = 65536,
	MANY_MODULES = 1024,
	COMPARED_BYTES = 4096,
};
#define FRESH_NS (250 * MILLISECOND_NS)
#define FILE_CLOCK_TICK_NS (10 * MILLISECOND_NS)
#define GLANCING_NS (DESCRIPTOR_HOLD_NS / 4 * 3) /* a search also renews the root directory */
#define INSTALLED_HOLD_NS (15 * SECOND_NS)       /* of a descriptor; it outlasts the gathering of names */
#define BINDING_HOLD_NS (30 * SECOND_NS)
#define SHORT_BINDING_HOLD_NS (2 * SECOND_NS) /* with many modules, or little memory */
/* An unused block stays for one to two of these. The shorter one is for those that are cheap to get back. */
#define BLOCK_AGE_NS (2 * MINUTE_NS)
#define SHORT_BLOCK_AGE_NS (10 * SECOND_NS)
#define FIRST_RETRY_NS (20 * MILLISECOND_NS)
#define LAST_RETRY_NS (30 * SECOND_NS)
#define HUNG_RETRY_NS (2 * MINUTE_NS)

/* What one mapped file turned out to be, at one offset and in one mount namespace. */
struct binding {
	struct module *module;
	int64_t checked_ns;                 /* mappings made before this need no new look at the file */
	int64_t changed_ns;                 /* samples from before this may have seen other contents */
	int64_t retry_ns, backoff_ns;       /* after a failure */
	int64_t found_ns, telling_ctime_ns; /* of the last search */
	bool has_hung;
	int64_t used_ns;
	bool busy, hung, not_elf;
};

struct module_table {
	struct module_table_options options;
	struct couriers *couriers;
	struct map bindings, modules;
	struct module *needy;
	uint64_t last_id;
	int64_t swept_ns, aged_ns, shortly_aged_ns;
	uint64_t blocks_added; /* since the budget was last enforced */
	int64_t now_ns;        /* as of the last collect or sweep */
};

struct module_table *module_table_new(const struct module_table_options *options)
{
	scoped(free) struct module_table *table = calloc(1, sizeof(*table));

	if (!table)
		return NULL;
	table->options = *options;
	table->now_ns = table->aged_ns = table->shortly_aged_ns = monotonic_ns();
	table->couriers = couriers_new();
	return table->couriers ? take(table) : NULL;
}

static struct file_locator locator_of(const struct mapping *mapping, const struct sample_origin *origin)
{
	struct file_locator locator = {
		mapping->file->identity,
		mapping->start,
		mapping->end,
		mapping->file->image_start ? 0 : mapping->file_offset,
		origin->mount_namespace,
		origin->tid,
	};

	memcpy(locator.witnesses, origin->witnesses, sizeof(locator.witnesses));
	return locator;
}

static struct binding *binding_of(struct module_table *table, const struct mapping *mapping,
                                  const struct sample_origin *origin)
{
	bool low_vdso = !mapping->file->identity.inode && mapping->start <= UINT32_MAX;
	uint64_t parts[] = { mapping->file->key, mapping->file_offset, origin->mount_namespace, low_vdso };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct binding *binding = map_get(&table->bindings, key);

	if (!binding) {
		binding = table->bindings.count < MAX_BINDINGS ? calloc(1, sizeof(*binding)) : NULL;
		if (!binding || map_put(&table->bindings, key, binding) < 0) {
			free(binding);
			return NULL;
		}
		binding->checked_ns = -1;
	}
	binding->used_ns = table->now_ns;
	if (binding->module && binding->module->stale) {
		module_unref(take(binding->module));
		binding->checked_ns = -1;
	}
	return binding;
}

static int find_bias(const struct module *module, const struct mapping *mapping, uint64_t address,
                     uint64_t *ret)
{
	uint64_t image_start = mapping->file->image_start;

	if (!image_start)
		return object_bias(module->object, mapping->start, mapping->end - mapping->start,
		                   mapping->file_offset - module->base, ret);

	/* A guess, which the comparison will test: at a fixed address, or else position-independent. */
	*ret = object_code_segment(module->object, address) ? 0 : image_start;
	return 0;
}

/* A file's times come from a coarse clock, and so can be up to a tick too early. */
static bool predates_contents(const struct binding *binding, const struct mapping *mapping, int64_t time_ns)
{
	int64_t doubt_ns = mapping->mapped_ns < binding->changed_ns ? FILE_CLOCK_TICK_NS : 0;

	return time_ns < binding->changed_ns + doubt_ns;
}

/*
 * Spares a new mapping the wait for a worker. The open descriptor keeps the inode from being reused, and no
 * write, rename or unlink leaves its change time as it was.
 */
static bool is_plainly_unchanged(const struct binding *binding, int64_t now_ns)
{
	const struct module *module = binding->module;

	/* That is the vDSO of all 64-bit processes. */
	if (!module->stamp.device && !module->stamp.inode)
		return true;
	return module->fd >= 0 && binding->telling_ctime_ns &&
	       (module->is_installed || now_ns - binding->found_ns < GLANCING_NS) &&
	       file_glance_at(module->fd).changed_ns == binding->telling_ctime_ns;
}

static enum code_kind bind(struct module_table *table, struct mapping *mapping, uint64_t address,
                           const struct sample_origin *origin)
{
	struct binding *binding = binding_of(table, mapping, origin);

	if (!binding)
		return CODE_UNREADABLE;

	if (binding->checked_ns < mapping->mapped_ns && binding->module && !binding->busy) {
		int64_t now_ns = monotonic_ns();

		if (is_plainly_unchanged(binding, now_ns))
			binding->checked_ns = binding->module->held_ns = now_ns;
	}

	bool checked = binding->checked_ns >= mapping->mapped_ns;
	if (checked && binding->module) {
		if (predates_contents(binding, mapping, origin->time_ns) ||
		    find_bias(binding->module, mapping, address, &mapping->bias) < 0)
			return CODE_UNREADABLE;
		mapping->module = module_ref(binding->module);
		return CODE_OBJECT;
	}
	if (binding->busy)
		return CODE_PENDING;
	if ((checked || binding->hung) && origin->time_ns < binding->retry_ns)
		return binding->not_elf ? CODE_GENERATED : CODE_UNREADABLE;

	struct file_locator locator = locator_of(mapping, origin);
	binding->busy = couriers_send(
		table->couriers, file_job_new(&locator, mapping->file->path),
		(struct purpose){ .binding = binding, .module = binding->module, .file = mapping->file });
	return binding->busy ? CODE_PENDING : CODE_UNREADABLE;
}

/* Has the page of the sampled address compared with the file. */
static enum code_kind test_copy(struct module_table *table, struct mapping *mapping, uint64_t address)
{
	struct module *module = mapping->module;
	const struct object_segment *segment = object_code_segment(module->object, address - mapping->bias);
	struct file_job *job = segment ? file_job_new(&module->locator, module->file->path) : NULL;

	if (job) {
		uint64_t page = align_down(address - mapping->bias, COMPARED_BYTES);
		uint64_t first = max(page, segment->elf_address);
		uint64_t past = min(page + COMPARED_BYTES, segment->elf_address + segment->file_size);

		job->comparison =
			(struct memory_comparison){ first + mapping->bias,
			                            first - segment->elf_address + segment->file_offset,
			                            past - first };
	}

	bool sent = couriers_send(table->couriers, job,
	                          (struct purpose){ .module = module, .file = mapping->file });
	mapping->file->copy = sent ? COPY_BEING_COMPARED : COPY_REFUTED;
	return sent ? CODE_PENDING : CODE_GENERATED;
}

enum code_kind module_table_resolve(struct module_table *table, struct mapping *mapping,
                                    uint64_t runtime_address, const struct sample_origin *origin)
{
	const struct mapped_file *file = mapping->file;

	if (!file || file->copy == COPY_REFUTED)
		return CODE_GENERATED;
	if (file->copy == COPY_BEING_COMPARED)
		return CODE_PENDING;
	if (mapping->module && mapping->module->stale)
		module_unref(take(mapping->module));

	enum code_kind kind = mapping->module ? CODE_OBJECT : bind(table, mapping, runtime_address, origin);
	if (kind != CODE_OBJECT)
		return kind == CODE_UNREADABLE && file->copy != COPY_NONE ? CODE_GENERATED : kind;

	struct module *module = mapping->module;
	if (module->locator.tid != origin->tid || module->locator.start != mapping->start)
		module->locator = locator_of(mapping, origin);
	if (module->unavailable && origin->time_ns > module->checked_ns + FRESH_NS)
		module->unavailable = false;
	if (file->copy != COPY_SUSPECTED)
		return CODE_OBJECT;
	return module->unavailable ? CODE_GENERATED : test_copy(table, mapping, runtime_address);
}

void module_table_freshen(struct module_table *table, struct module *module)
{
	if (module->is_installed && module->fd >= 0 &&
	    file_stamp_equal(file_glance_at(module->fd).stamp, module->stamp)) {
		module->held_ns = table->now_ns;
		return;
	}
	if (!module->unavailable && !module->stale && !module->fetching &&
	    (module->fd < 0 || table->now_ns - module->checked_ns > FRESH_NS))
		module_want_file(module);
}

bool module_table_hold_open(struct module_table *table, struct module *module)
{
	if (module->unavailable || module->stale)
		return false;
	if (module->fd < 0)
		module_table_freshen(table, module);
	module->held_ns = table->now_ns;
	return true;
}

int module_table_root_fd(const struct module_table *table, const struct module *module)
{
	return couriers_root_fd(table->couriers, module->locator.mount_namespace);
}

static void fetch(struct module_table *table, struct module *module)
{
	struct file_job *job = file_job_new(&module->locator, module->file->path);

	if (job) {
		job->wanted = module->wanted;
		module->wanted = (struct block_indexes){ 0 };
	}
	module->fetching = couriers_send(table->couriers, job, (struct purpose){ .module = module });
	if (!module->fetching) {
		module->unavailable = true;
		module->checked_ns = table->now_ns;
	}
}

void module_table_send_wants(struct module_table *table)
{
	for (struct module **link = &table->needy, *module; (module = *link);) {
		if (module->fetching) {
			link = &module->next_needy;
			continue;
		}
		*link = module->next_needy;
		module->wants_file = false;
		fetch(table, module);
		module_unref(module);
	}
}

/* Gives the module what the job has brought. */
static void supply(struct module_table *table, struct module *module, struct file_job *job)
{
	if (module->fd < 0)
		module->fd = take_fd(&job->found.fd);
	module->checked_ns = table->now_ns;
	module->unavailable = false;
	array_each(block, &job->blocks)
		module_add_block(module, take(*block));

	/* While the job was under way, other samples may have asked for the same blocks. */
	for (size_t i = module->wanted.count; i-- > 0;)
		if (module_has_run(module, module->wanted.items[i]))
			module->wanted.items[i] = module->wanted.items[--module->wanted.count];
}

/* The module for a job that has loaded a file: one that has these contents already, or a new one. */
static struct module *adopt_loaded(struct module_table *table, struct file_job *job, struct mapped_file *file)
{
	const char *build_id = object_build_id(job->object);
	uint64_t parts[] = { hash_bytes(&job->found.stamp, sizeof(job->found.stamp)), job->base,
		             hash_bytes(build_id, strlen(build_id)),
		             hash_bytes(file->path, strlen(file->path)) };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct module *module;

	while ((module = map_get(&table->modules, key)) && module->stale)
		key++;
	if (module)
		return module;

	module = module_new(take(job->object), file, &job->found, job->base, &table->needy,
	                    &table->blocks_added);
	if (!module || map_put(&table->modules, key, module) < 0) {
		module_unref(module);
		return NULL;
	}
	module->id = ++table->last_id;
	module->locator = job->locator;
	if (object_damage(module->object))
		log_warning_once("%s: %s; some of its frames will have no callers", file->path,
		                 object_damage(module->object));
	return module;
}

static void note_failed_binding(struct binding *binding, const struct purpose *purpose,
                                const struct file_job *job)
{
	binding->backoff_ns = min(max(binding->backoff_ns * 2, FIRST_RETRY_NS), LAST_RETRY_NS);
	/* A cold network file system is often quick the second time. */
	binding->retry_ns =
		monotonic_ns() + (job || !binding->has_hung ? binding->backoff_ns : HUNG_RETRY_NS);
	binding->has_hung |= !job;
	binding->not_elf = job && job->result == -ENOEXEC;

	/* A file that has vanished is taken to be what it was when last seen; one that has changed is not. */
	if (job && job->found.stamp.inode)
		module_unref(take(binding->module));
	if (!job || binding->module || binding->not_elf)
		return;
	if (job->result == -ENOENT || job->result == -EMFILE)
		log_debug("%s: %s", purpose->file->path, job->error.message);
	else
		log_warning_once("%s: %s; its frames will have no names", purpose->file->path,
		                 job->error.message);
}

static void finish_binding(struct module_table *table, const struct purpose *purpose, struct file_job *job)
{
	struct binding *binding = purpose->binding;

	binding->checked_ns = purpose->sent_ns;
	binding->busy = false;
	binding->hung = !job;
	binding->found_ns = purpose->sent_ns;
	binding->telling_ctime_ns = job && job->result == 0 ? job->found.telling_ctime_ns : 0;
	if (!job || job->result < 0) {
		note_failed_binding(binding, purpose, job);
		return;
	}

	struct module *module = job->object ? adopt_loaded(table, job, purpose->file) : purpose->module;
	if (module != binding->module) {
		module_unref(binding->module);
		binding->module = module_ref(module);
	}
	/* Even if the contents are the known ones: others may have been there in between. */
	binding->changed_ns = max(binding->changed_ns, job->found.changed_ns);
	binding->backoff_ns = 0;
	binding->retry_ns = monotonic_ns() + FIRST_RETRY_NS;
	if (module)
		supply(table, module, job);
}

static void finish_fetch(struct module_table *table, struct module *module, struct file_job *job)
{
	module->fetching = false;
	if (job && job->result == 0) {
		supply(table, module, job);
		return;
	}
	module->unavailable = true;
	module->stale = job && job->result == -ESTALE;
	module->checked_ns = table->now_ns + (job ? 0 : HUNG_RETRY_NS);
	couriers_close_fd(table->couriers, &module->fd);
}

static void finish_comparison(const struct module_table *table, const struct purpose *purpose,
                              const struct file_job *job)
{
	if (!job || job->result != -EMFILE) {
		purpose->file->copy = job && job->result == 0 ? COPY_CONFIRMED : COPY_REFUTED;
		return;
	}
	purpose->file->copy = COPY_SUSPECTED;
	purpose->module->unavailable = true;
	purpose->module->checked_ns = table->now_ns;
}

static void finish(void *context, const struct purpose *purpose, struct file_job *job)
{
	if (purpose->binding)
		finish_binding(context, purpose, job);
	else if (purpose->file)
		finish_comparison(context, purpose, job);
	else
		finish_fetch(context, purpose->module, job);
}

static uint64_t count_blocks(const struct module_table *table)
{
	uint64_t count = 0;

	map_each(slot, &table->modules)
		count += ((struct module *)slot->value)->blocks.count;
	return count;
}

static void drop_cold_blocks(struct module_table *table)
{
	map_each(slot, &table->modules)
		module_drop_cold_blocks(slot->value);
}

static void enforce_block_budget(struct module_table *table)
{
	uint64_t allowed = table->options.block_budget_bytes / MODULE_BLOCK_BYTES;

	if (table->blocks_added < allowed / 8)
		return;
	table->blocks_added = 0;
	if (count_blocks(table) <= allowed)
		return;
	drop_cold_blocks(table);

	/* All that are left count as cold now. */
	if (count_blocks(table) > 2 * allowed)
		drop_cold_blocks(table);
}

bool module_table_collect(struct module_table *table)
{
	table->now_ns = monotonic_ns();
	enforce_block_budget(table);
	return couriers_collect(table->couriers, finish, table);
}

int module_table_fd(const struct module_table *table)
{
	return couriers_fd(table->couriers);
}

static void binding_free(struct binding *binding)
{
	module_unref(binding->module);
	free(binding);
}

struct idleness {
	int64_t now_ns, hold_ns;
};

static bool drop_binding_if_idle(void *value, void *context)
{
	const struct idleness *idleness = context;
	struct binding *binding = value;

	if (binding->busy || idleness->now_ns - binding->used_ns < idleness->hold_ns ||
	    (binding->hung && binding->retry_ns > idleness->now_ns))
		return false;
	binding_free(binding);
	return true;
}

static bool needs_descriptor(const struct module_table *table, const struct module *module)
{
	if (module->is_installed)
		return table->now_ns - max(module->checked_ns, module->held_ns) <= INSTALLED_HOLD_NS;
	return table->now_ns - module->checked_ns <= DESCRIPTOR_HOLD_NS || module->held_ns >= table->swept_ns;
}

static bool drop_module_if_unused(void *value, void *context)
{
	struct module_table *table = context;
	struct module *module = value;

	if (module->references == 1 || !needs_descriptor(table, module))
		couriers_close_fd(table->couriers, &module->fd);
	if (module->references > 1)
		return false;
	table->options.on_release(table->options.context, module);
	module_unref(module);
	return true;
}

static void age_blocks(struct module_table *table, int64_t now_ns)
{
	bool ages_all = now_ns - table->aged_ns >= BLOCK_AGE_NS;

	if (now_ns - table->shortly_aged_ns < SHORT_BLOCK_AGE_NS)
		return;
	table->shortly_aged_ns = now_ns;
	table->aged_ns = ages_all ? now_ns : table->aged_ns;
	map_each(slot, &table->modules) {
		struct module *module = slot->value;

		if (ages_all || (module->reads_at_once && module->fd >= 0))
			module_drop_cold_blocks(module);
	}
}

static void sweep(struct module_table *table, int64_t now_ns, int64_t hold_ns)
{
	table->now_ns = now_ns;
	couriers_sweep(table->couriers, now_ns);
	map_remove_if(&table->bindings, drop_binding_if_idle, &(struct idleness){ now_ns, hold_ns });
	map_remove_if(&table->modules, drop_module_if_unused, table);
	table->swept_ns = now_ns;
	age_blocks(table, now_ns);
}

void module_table_sweep(struct module_table *table, int64_t now_ns)
{
	sweep(table, now_ns, table->modules.count > MANY_MODULES ? SHORT_BINDING_HOLD_NS : BINDING_HOLD_NS);
}

void module_table_shed(struct module_table *table, int64_t now_ns)
{
	sweep(table, now_ns, SHORT_BINDING_HOLD_NS);
	drop_cold_blocks(table);
	drop_cold_blocks(table);
}

size_t module_table_count(const struct module_table *table)
{
	return table->modules.count;
}

void module_table_free(struct module_table *table)
{
	if (!table)
		return;
	map_each(slot, &table->modules)
		couriers_close_fd(table->couriers, &((struct module *)slot->value)->fd);
	couriers_free(table->couriers);
	for (struct module *module; (module = table->needy); module_unref(module))
		table->needy = module->next_needy;
	map_each(slot, &table->bindings)
		binding_free(slot->value);
	map_each(slot, &table->modules)
		module_unref(slot->value);
	map_done(&table->bindings);
	map_done(&table->modules);
	free(table);
}
