/*
 * Addresses in, names out, without ever making the caller wait. Files are parsed by a confined
 * child process. All functions belong to one owning thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/file.h"
#include "base/scope.h"
#include "symbol/functions.h"

struct symbolizer_options {
	const char *const *debug_dirs; /* searched as well as /usr/lib/debug */
	size_t debug_dir_count;
	const char *debuginfod_urls;      /* separated by spaces; NULL for no downloads */
	const char *debuginfod_cache_dir; /* NULL for the default, as is 0 for the sizes */
	uint64_t debuginfod_quota_bytes;
	uint64_t memory_budget_bytes; /* of the child */
	bool is_thrifty;              /* it runs for long, so it spends CPU time once to hold less memory */
	bool may_use_bpf;             /* to look up kernel addresses */
};

/* The file ID under which to ask for kernel addresses, which needs no descriptors. */
#define SYMBOL_FILE_KERNEL UINT64_MAX

struct symbol_request {
	uint64_t file_id; /* equal IDs mean equal contents */
	int fd; /* the mapped file, or -1 if it is gone: then only what is remembered or found by build ID
	           serves */
	int root_fd;               /* the root directory of a process that maps it, or -1 */
	uint64_t base;             /* where the ELF header is in the file */
	const char *path;          /* inside that root */
	const char *build_id;      /* hex, or "" */
	const uint64_t *addresses; /* ELF addresses */
	size_t address_count;
	/* If the file no longer has this stamp or that build ID, it counts as gone. Device 0 fits any. */
	struct file_stamp stamp;
	const struct function_query *query; /* in place of addresses, or NULL */
};

/* No string is NULL. */
struct symbol_line {
	const char *name; /* demangled */
	const char *system_name;
	const char *file;
	uint32_t line, column, start_line;
};

struct symbol_answer {
	uint64_t address;
	const struct symbol_line *lines; /* the innermost inlined function first */
	size_t line_count;               /* 0: no name */
};

/* The best that a file had to offer. */
enum symbol_detail {
	SYMBOL_DETAIL_NONE,
	SYMBOL_DETAIL_EXPORTS, /* .dynsym alone */
	SYMBOL_DETAIL_SYMBOLS,
	SYMBOL_DETAIL_LINES,
};

struct symbol_reply {
	uint64_t file_id;
	enum symbol_detail detail;
	const char *problem; /* why names are poorer than they could be, or NULL */
	bool provisional;    /* asking later may give other names: kernel modules, a download, a slow disk */
	struct symbol_answer *answers; /* one for each address, in the request's order */
	size_t answer_count;
	struct found_function *functions; /* for a query */
	size_t function_count;
	bool has_more_functions; /* than a reply can hold */
};

void symbol_reply_free(struct symbol_reply *reply);
DEFINE_SCOPED(struct symbol_reply *, symbol_reply_free)

struct symbolizer;

/* Copies the options. The child starts with the first request that needs it. */
int symbolizer_new(const struct symbolizer_options *options, struct symbolizer **ret, struct error *err);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_SCOPED(struct symbolizer *, symbolizer_free)

/*
 * Copies the request and duplicates its descriptors. On success exactly one reply follows, in
 * bounded time, whatever happens to the file or the child. -ENOBUFS means: ask again later.
 */
int symbolizer_ask(struct symbolizer *symbolizer, const struct symbol_request *request);

/* Returns the next reply, or NULL. The descriptor is readable while there is one. */
struct symbol_reply *symbolizer_collect(struct symbolizer *symbolizer);
int symbolizer_fd(const struct symbolizer *symbolizer);

/* The file will not be asked about again. */
void symbolizer_forget(struct symbolizer *symbolizer, uint64_t file_id);

/* Kernel modules or BPF programs have come or gone. */
void symbolizer_kernel_changed(struct symbolizer *symbolizer);
