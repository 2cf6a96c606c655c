#include "process/module_table.h"

#include <fcntl.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "process/file_job.h"
#include "process/roots.h"

enum {
	FILE_WORKERS = 4,
	MAX_BINDINGS = 65536,
	COMPARED_BYTES = 4096,
	HANGS_BEFORE_AVOIDING = 3,
};
#define JOB_DEADLINE_NS (3 * SECOND_NS)
#define FRESH_NS (250 * MILLISECOND_NS)
#define BINDING_HOLD_NS (30 * SECOND_NS)
#define FIRST_RETRY_NS (20 * MILLISECOND_NS)
#define LAST_RETRY_NS (30 * SECOND_NS)
#define HUNG_RETRY_NS (2 * MINUTE_NS)

/* What one mapped file turned out to be, at one offset and in one mount namespace. */
struct binding {
	struct module *module;
	int64_t checked_ns;           /* mappings made before this need no new look at the file */
	int64_t changed_ns;           /* samples from before this saw other contents */
	int64_t retry_ns, backoff_ns; /* after a failure */
	int64_t used_ns;
	bool busy, hung, not_elf;
};

/* What a job is for: a binding, else a comparison if there is a file, else the module's wants. */
struct errand {
	struct errand *next, **link;
	struct binding *binding;
	struct module *module;
	struct mapped_file *file;
	int64_t sent_ns;
};

/* File systems on which reads have hung lately. Each hang costs a thread. */
struct hung_device {
	uint64_t device;
	unsigned hangs;
	int64_t until_ns;
};

struct module_table {
	struct module_table_options options;
	struct workers *workers;
	struct map bindings, modules;
	struct roots roots;
	struct module *needy;
	struct errand *errands;
	struct hung_device hung[16];
	uint64_t last_id;
	uint64_t blocks_added; /* since the budget was last enforced */
	int64_t now_ns;        /* as of the last collect or sweep */
};

struct module_table *module_table_new(const struct module_table_options *options)
{
	scoped(free) struct module_table *table = calloc(1, sizeof(*table));

	if (!table)
		return NULL;
	table->options = *options;
	table->now_ns = monotonic_ns();
	table->workers = workers_new("everprof-file", FILE_WORKERS, JOB_DEADLINE_NS);
	return table->workers ? take(table) : NULL;
}

static void errand_free(struct errand *errand)
{
	*errand->link = errand->next;
	if (errand->next)
		errand->next->link = errand->link;
	if (errand->binding)
		errand->binding->busy = false;
	module_unref(errand->module);
	mapped_file_unref(errand->file);
	free(errand);
}

static struct hung_device *hung_slot(struct module_table *table, uint64_t device)
{
	return &table->hung[hash_number(device) % COUNT_OF(table->hung)];
}

static void note_hang(struct module_table *table, const struct mapped_file *file)
{
	struct hung_device *slot = hung_slot(table, file->identity.device);
	bool again = slot->device == file->identity.device && slot->until_ns > table->now_ns;

	*slot = (struct hung_device){ file->identity.device, again ? slot->hangs + 1 : 1,
		                      table->now_ns + LAST_RETRY_NS };
	log_warning_once(
		"%s: reading it hangs, so its frames have no names or callers; check its file system",
		file->path);
}

static bool should_avoid(struct module_table *table, uint64_t device)
{
	const struct hung_device *slot = hung_slot(table, device);

	return slot->device == device && slot->hangs >= HANGS_BEFORE_AVOIDING &&
	       slot->until_ns > table->now_ns;
}

static int duplicate(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* Takes the job, which may be NULL, and returns whether it is under way. */
static bool send_job(struct module_table *table, struct file_job *job, struct errand purpose)
{
	struct errand *errand =
		job && !should_avoid(table, job->locator.identity.device) ? malloc(sizeof(*errand)) : NULL;

	if (!errand) {
		if (job)
			job->job.free(&job->job);
		return false;
	}
	*errand = (struct errand){ table->errands,
		                   &table->errands,
		                   purpose.binding,
		                   module_ref(purpose.module),
		                   mapped_file_ref(purpose.file),
		                   monotonic_ns() };
	if (errand->next)
		errand->next->link = &errand->next;
	table->errands = errand;

	if (purpose.module) {
		job->is_known = true;
		job->stamp = purpose.module->stamp;
		job->base = purpose.module->base;
		job->found.fd = purpose.binding ? -1 : duplicate(purpose.module->fd);
	}
	job->may_load = purpose.binding != NULL;
	job->last_root_fd =
		job->found.fd < 0 ? duplicate(roots_get(&table->roots, job->locator.mount_namespace)) : -1;
	job->job.tag = errand;
	if (workers_submit(table->workers, &job->job) == 0)
		return true;
	errand_free(errand);
	return false;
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

static enum code_kind bind(struct module_table *table, struct mapping *mapping, uint64_t address,
                           const struct sample_origin *origin)
{
	struct binding *binding = binding_of(table, mapping, origin);

	if (!binding)
		return CODE_UNREADABLE;

	bool checked = binding->checked_ns >= mapping->mapped_ns;
	if (checked && binding->module) {
		if (origin->time_ns < binding->changed_ns ||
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
	binding->busy = send_job(
		table, file_job_new(&locator, mapping->file->path),
		(struct errand){ .binding = binding, .module = binding->module, .file = mapping->file });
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

	bool sent = send_job(table, job, (struct errand){ .module = module, .file = mapping->file });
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
	return file->copy == COPY_SUSPECTED ? test_copy(table, mapping, runtime_address) : CODE_OBJECT;
}

void module_table_freshen(struct module_table *table, struct module *module)
{
	if (!module->unavailable && !module->stale && !module->fetching &&
	    (module->fd < 0 || table->now_ns - module->checked_ns > FRESH_NS))
		module_want_file(module);
}

int module_table_root_fd(const struct module_table *table, const struct module *module)
{
	return roots_get(&table->roots, module->locator.mount_namespace);
}

static void fetch(struct module_table *table, struct module *module)
{
	struct file_job *job = file_job_new(&module->locator, module->file->path);

	if (job) {
		job->wanted = module->wanted;
		module->wanted = (struct block_indexes){ 0 };
	}
	module->fetching = send_job(table, job, (struct errand){ .module = module });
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
	table->blocks_added += job->blocks.count;
	array_each(block, &job->blocks)
		module_add_block(module, take(*block));

	/* While the job was under way, other samples may have asked for the same blocks. */
	for (size_t i = module->wanted.count; i-- > 0;)
		if (map_get(&module->blocks, module->wanted.items[i]))
			module->wanted.items[i] = module->wanted.items[--module->wanted.count];
}

/* The module for a job that has loaded a file: one that has these contents already, or a new one. */
static struct module *adopt_loaded(struct module_table *table, struct file_job *job, struct mapped_file *file)
{
	uint64_t parts[] = { hash_bytes(&job->found.stamp, sizeof(job->found.stamp)), job->base,
		             hash_bytes(file->path, strlen(file->path)) };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct module *module;

	while ((module = map_get(&table->modules, key)) && module->stale)
		key++;
	if (module)
		return module;

	module = module_new(take(job->object), file, &job->found, job->base, &table->needy);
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

static void note_failed_binding(struct binding *binding, const struct errand *errand,
                                const struct file_job *job)
{
	binding->backoff_ns = min(max(binding->backoff_ns * 2, FIRST_RETRY_NS), LAST_RETRY_NS);
	binding->retry_ns = monotonic_ns() + (job ? binding->backoff_ns : HUNG_RETRY_NS);
	binding->not_elf = job && job->result == -ENOEXEC;

	/* A file that has vanished is taken to be what it was when last seen; one that has changed is not. */
	if (job && job->found.stamp.inode)
		module_unref(take(binding->module));
	if (!job || binding->module || binding->not_elf)
		return;
	if (job->result == -ENOENT)
		log_debug("%s: %s", errand->file->path, job->error.message);
	else
		log_warning_once("%s: %s; its frames will have no names", errand->file->path,
		                 job->error.message);
}

static void finish_binding(struct module_table *table, const struct errand *errand, struct file_job *job)
{
	struct binding *binding = errand->binding;

	binding->checked_ns = errand->sent_ns;
	binding->hung = !job;
	if (!job || job->result < 0) {
		note_failed_binding(binding, errand, job);
		return;
	}

	struct module *module = job->object ? adopt_loaded(table, job, errand->file) : errand->module;
	if (module != binding->module) {
		module_unref(binding->module);
		binding->module = module_ref(module);
		binding->changed_ns = job->found.changed_ns;
	}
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
	workers_close_fd(table->workers, &module->fd);
}

/* `job` is NULL if it hung. */
static void finish(struct module_table *table, const struct errand *errand, struct file_job *job)
{
	if (!job)
		note_hang(table, errand->file ?: errand->module->file);
	if (errand->binding)
		finish_binding(table, errand, job);
	else if (errand->file)
		errand->file->copy = job && job->result == 0 ? COPY_CONFIRMED : COPY_REFUTED;
	else
		finish_fetch(table, errand->module, job);
	if (!job)
		return;
	roots_put(&table->roots, job->locator.mount_namespace, &job->found.root_fd);
	workers_close_fd(table->workers, &job->found.fd);
	job->job.free(&job->job);
}

static void enforce_block_budget(struct module_table *table)
{
	uint64_t allowed = table->options.block_budget_bytes / MODULE_BLOCK_BYTES, count = 0;

	if (table->blocks_added < allowed / 8)
		return;
	table->blocks_added = 0;
	map_each(slot, &table->modules)
		count += ((struct module *)slot->value)->blocks.count;
	if (count > allowed)
		map_each(slot, &table->modules)
			module_drop_cold_blocks(slot->value);
}

bool module_table_collect(struct module_table *table)
{
	struct job_outcome outcome;
	bool any = false;

	table->now_ns = monotonic_ns();
	enforce_block_budget(table);
	for (; workers_collect(table->workers, &outcome); any = true) {
		finish(table, outcome.tag, (struct file_job *)outcome.job);
		errand_free(outcome.tag);
	}
	return any;
}

int module_table_fd(const struct module_table *table)
{
	return workers_fd(table->workers);
}

static bool drop_binding_if_idle(void *value, void *context)
{
	const struct module_table *table = context;
	struct binding *binding = value;

	if (binding->busy || table->now_ns - binding->used_ns < BINDING_HOLD_NS ||
	    (binding->hung && binding->retry_ns > table->now_ns))
		return false;
	module_unref(binding->module);
	free(binding);
	return true;
}

static bool drop_module_if_unused(void *value, void *context)
{
	struct module_table *table = context;
	struct module *module = value;

	if (module->references == 1 || table->now_ns - module->checked_ns > DESCRIPTOR_HOLD_NS)
		workers_close_fd(table->workers, &module->fd);
	if (module->references > 1)
		return false;
	table->options.on_release(table->options.context, module);
	module_unref(module);
	return true;
}

void module_table_sweep(struct module_table *table, int64_t now_ns)
{
	table->now_ns = now_ns;
	roots_sweep(&table->roots, now_ns);
	map_remove_if(&table->bindings, drop_binding_if_idle, table);
	map_remove_if(&table->modules, drop_module_if_unused, table);
}

void module_table_free(struct module_table *table)
{
	if (!table)
		return;
	for (struct errand *errand = table->errands, *next; errand; errand = next) {
		next = errand->next;
		errand_free(errand);
	}
	for (struct module *module; (module = table->needy); module_unref(module))
		table->needy = module->next_needy;
	module_table_sweep(table, INT64_MAX / 2);
	map_done(&table->bindings);
	map_done(&table->modules);
	roots_done(&table->roots);
	workers_free(table->workers);
	free(table);
}
