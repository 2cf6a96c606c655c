#include "process/file_job.h"

#include <string.h>

#include "base/arith.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/headroom.h"
#include "process/procfs.h"

/* Unwind data up to this size is read with the file's headers, which spares samples many waits. */
#define READ_AHEAD_BYTES (512 * KIB)
#define RUN_BYTES (MODULE_RUN_BLOCKS * MODULE_BLOCK_BYTES)

static int add_block(struct file_job *job, uint64_t index, const uint8_t *bytes, size_t size)
{
	struct block *block = headroom_allows(size) ? malloc(sizeof(*block) + size) : NULL;
	if (!block || array_push(&job->blocks, block) < 0) {
		free(block);
		return error_no_memory(&job->error);
	}
	block->index = index;
	memcpy(block->bytes, bytes, size);
	return 0;
}

static int read_run(struct file_job *job, uint64_t index)
{
	uint64_t offset = job->base + index * MODULE_BLOCK_BYTES;
	uint8_t bytes[RUN_BYTES];

	if (offset >= job->found.stamp.size)
		return 0;

	size_t size = min(job->found.stamp.size - offset, sizeof(bytes));
	int r = read_exactly_at(job->found.fd, bytes, size, offset);
	if (r < 0)
		return error_code(&job->error, r == -ERANGE ? -ESTALE : r, "reading it");
	for (size_t done = 0; r == 0 && done < size; done += MODULE_BLOCK_BYTES)
		r = add_block(job, index++, bytes + done, min(size - done, (size_t)MODULE_BLOCK_BYTES));
	return r;
}

static void want_unwind_data(struct file_job *job)
{
	struct file_range ranges[OBJECT_MAX_UNWIND_RANGES];
	size_t count = object_unwind_ranges(job->object, ranges);
	uint64_t allowance = READ_AHEAD_BYTES;

	for (const struct file_range *range = ranges; range < ranges + count; range++) {
		if (!range->size || range->size > allowance)
			continue;
		allowance -= range->size;

		uint64_t last = (range->offset + range->size - 1) / MODULE_BLOCK_BYTES;
		for (uint64_t index = range->offset / RUN_BYTES * MODULE_RUN_BLOCKS; index <= last;
		     index += MODULE_RUN_BLOCKS)
			if (!job->wanted.count || job->wanted.items[job->wanted.count - 1] != index)
				(void)array_push(&job->wanted, index); /* else it is read on demand */
	}
}

static int load(struct file_job *job)
{
	int r = object_locate(job->found.fd, job->locator.file_offset, &job->base);

	if (r < 0)
		return error_code(&job->error, r, "looking for its ELF header");
	r = object_new(job->found.fd, job->base, &job->object, &job->error);
	if (r < 0)
		return r == -ENOEXEC ? -EBADMSG : r;
	job->found.is_local = job->found.stamp.device && file_is_local(job->found.fd);
	job->found.is_installed = job->found.is_local && file_is_installed(job->path, job->found.stamp);
	want_unwind_data(job);
	return 0;
}

static int compare_with_memory(struct file_job *job)
{
	const struct memory_comparison *part = &job->comparison;
	scoped(free) uint8_t *bytes = malloc(2 * part->size);

	if (!bytes || read_exactly_at(job->found.fd, bytes, part->size, job->base + part->file_offset) < 0 ||
	    procfs_read_memory(job->locator.tid, part->runtime_address, bytes + part->size, part->size) < 0)
		return -EILSEQ;
	return memcmp(bytes, bytes + part->size, part->size) == 0 ? 0 : -EILSEQ;
}

/* What was read is good only if the file is still what it was before. */
static int check_unchanged(struct file_job *job)
{
	/* The vDSO's stamp is made up, and its copy is ours. */
	if (!job->found.stamp.device || file_stamp_equal(file_stamp_of(job->found.fd), job->found.stamp))
		return 0;
	return error_set(&job->error, -ESTALE, "it changed while it was being read");
}

/* Reproducible builds all have one time, so a stamp alone does not tell two of them apart. */
static bool has_known_contents(const struct file_job *job)
{
	if (!job->is_known || !file_stamp_equal(job->found.stamp, job->stamp))
		return false;
	if (!job->may_load || !job->build_id[0] || !job->stamp.device)
		return true;

	struct file_source file = file_source_of(job->found.fd, job->base, job->stamp.size - job->base);
	scoped_value(elf_headers_done) struct elf_headers headers = { 0 };
	char build_id[sizeof(job->build_id)] = "";

	if (elf_headers_read(&headers, &file.source, NULL) == 0)
		elf_headers_build_id(&headers, &file.source, build_id);
	return strcmp(build_id, job->build_id) == 0;
}

static int work(struct file_job *job)
{
	int r = 0;

	if (job->found.fd >= 0 && job->wants_root)
		job->found.root_fd = find_root(&job->locator);
	if (job->found.fd >= 0)
		job->found.stamp = job->stamp;
	else
		r = find_mapped_file(&job->locator, job->path, job->last_root_fd, &job->found, &job->error);
	if (r == 0 && !has_known_contents(job))
		r = job->may_load ? load(job)
		                  : error_set(&job->error, -ESTALE, "it changed while it was mapped");
	for (size_t i = 0; r == 0 && i < job->wanted.count; i++)
		r = read_run(job, job->wanted.items[i]);
	if (r == 0 && job->comparison.size)
		r = compare_with_memory(job);
	return r < 0 ? r : check_unchanged(job);
}

static void run(struct job *base)
{
	struct file_job *job = (struct file_job *)base;
	bool lent = job->found.fd >= 0;
	unsigned shortages = descriptor_shortages();

	job->result = work(job);
	if (job->result < 0 && descriptor_shortages() != shortages)
		job->result = error_code(&job->error, -EMFILE, "opening it");
	close_fd(&job->last_root_fd);
	if (job->result < 0 || lent || (job->is_open && !job->object))
		close_fd(&job->found.fd);
}

static void file_job_free(struct job *base)
{
	struct file_job *job = (struct file_job *)base;

	close_fd(&job->last_root_fd);
	close_fd(&job->found.fd);
	close_fd(&job->found.root_fd);
	if (job->object)
		object_free(job->object);
	array_each(block, &job->blocks)
		free(*block);
	array_done(&job->blocks);
	array_done(&job->wanted);
	free(job->path);
	free(job);
}

struct file_job *file_job_new(const struct file_locator *locator, const char *path)
{
	scoped(free) struct file_job *job = malloc(sizeof(*job));

	if (!job)
		return NULL;
	*job = (struct file_job){
		.job = { .run = run, .free = file_job_free },
		.locator = *locator,
		.path = strdup(path),
		.last_root_fd = -1,
		.found = { -1, -1 },
	};
	return job->path ? take(job) : NULL;
}
