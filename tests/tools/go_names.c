/*
 * Usage: go_names FILE <ADDRESSES
 * Prints the file's version, and then a line for each hexadecimal ELF address: the kind of unwind
 * rule that Go's table has for it, and NAME, FILE, LINE and START LINE of each call, all apart by tabs.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "symbol/go_names.h"
#include "unwind/go_site.h"

static void print_address(const struct code *code, struct go_names *names, uint64_t address)
{
	const struct symbol_line *lines;
	struct frame_rule rule;
	struct site site;
	int r = go_site_examine(code, address, true, &rule, &site);
	int count = go_names_find(names, address, &lines);

	printf("%s", r < 0 ? "none" : site.kind == SITE_GO ? "rule" : "damaged");
	for (int i = 0; i < count; i++)
		printf("\t%s\t%s\t%u\t%u", lines[i].name, lines[i].file, lines[i].line, lines[i].start_line);
	printf("\n");
}

int main(int argc, char **argv)
{
	scoped(close) int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	scoped(object_free) struct object *object = NULL;
	scoped(go_names_free) struct go_names *names = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || object_new(fd, 0, &object, NULL) < 0)
		return 2;
	struct file_source file = file_source_of(fd, 0, status.st_size);
	if (go_names_new(&file.source, &names) < 0) {
		fprintf(stderr, "%s\n", object_damage(object) ?: "no Go code");
		return 1;
	}

	const struct code code = { .kind = CODE_OBJECT, .object = object, .source = &file.source };
	printf("%s\n", object_version(object));
	for (char line[32]; fgets(line, sizeof(line), stdin);)
		print_address(&code, names, strtoull(line, NULL, 16));
	return 0;
}
