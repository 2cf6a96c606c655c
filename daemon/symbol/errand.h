/* A request on its way through the symbolizer, with the reply that it will get. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symbolizer.h"

enum {
	SYMBOLIZER_MAX_PENDING = 128 /* errands and uncollected replies. Each errand holds descriptors. */
};

struct errand {
	struct symbol_reply *reply; /* has the file's ID and the addresses */
	int64_t asked_ns;
	int fd, root_fd;
	struct file_stamp stamp;
	uint64_t base;
	struct build_id build_id;
	unsigned query;         /* enum query_flag */
	struct buffer patterns; /* as the child gets them */
	char path[];
};

/* Copies the request and duplicates its descriptors. */
int errand_new(const struct symbol_request *request, struct errand **ret);

/* Closes the descriptors that are left, and so may block. Takes NULL. */
void errand_free(struct errand *errand);
DEFINE_SCOPED(struct errand *, errand_free)
