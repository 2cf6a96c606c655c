/*
 * Usage: go_names FILE <ADDRESSES
 * Prints the file's version, and then a line for each hexadecimal ELF address: the kind of unwind
 * rule that Go's table has for it, and NAME, FILE, LINE and START LINE of each call, all apart by tabs.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "symbol/child/go_names.h"
#include "unwind/go_site.h"

/* Like the sampling thread's cache, it sends for what it lacks. Each attempt gets one read further. */
struct stalling_source {
	struct source source;
	const struct source *inner;
	int *reads_left;
};

static int read_or_stall(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	const struct stalling_source *stalling = (const struct stalling_source *)source;

	return (*stalling->reads_left)-- > 0 ? source_read(stalling->inner, offset, bytes, size) : -EAGAIN;
}

static const char *kind_of_rule(struct code code, uint64_t address)
{
	int reads_left;
	const struct stalling_source stalling = { { read_or_stall, code.source->size },
		                                  code.source,
		                                  &reads_left };

	code.source = &stalling.source;
	for (int allowed = 0;; allowed++) {
		struct frame_rule rule;
		struct site site;

		reads_left = allowed;
		int r = go_site_examine(&code, address, true, &rule, &site);
		if ((r == -EAGAIN) != (reads_left < 0))
			abort(); /* a stall was swallowed, or made up */
		if (r != -EAGAIN)
			return r < 0 ? "none" : site.kind == SITE_GO ? "rule" : "damaged";
	}
}

static void print_address(const struct code *code, uint64_t address)
{
	scoped_value(found_lines_done) struct found_lines found = { 0 };

	printf("%s", kind_of_rule(*code, address));
	go_names_find(object_go_table(code->object), code->source, address, &found);
	for (const struct symbol_line *line = found.lines; line < found.lines + found.count; line++)
		printf("\t%s\t%s\t%u\t%u", line->name, line->file, line->line, line->start_line);
	printf("\n");
}

int main(int argc, char **argv)
{
	scoped(close) int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	scoped(object_free) struct object *object = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || object_new(fd, 0, &object, NULL) < 0)
		return 2;
	struct file_source file = file_source_of(fd, 0, status.st_size);
	if (!object_go_table(object)) {
		fprintf(stderr, "%s\n", object_damage(object) ?: "no Go code");
		return 1;
	}

	const struct code code = { .kind = CODE_OBJECT, .object = object, .source = &file.source };
	printf("%s\n", object_version(object));
	for (char line[32]; fgets(line, sizeof(line), stdin);)
		print_address(&code, strtoull(line, NULL, 16));
	return 0;
}
