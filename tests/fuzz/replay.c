/*
 * replay TARGET FILE...   runs a target on each file, without libFuzzer, and prints the name beforehand
 * replay TARGET --seeds   writes the target's own seeds into the current directory
 */
#include <fcntl.h>

#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
	const struct fuzz_target *target = fuzz_target_start(argc > 1 ? argv[1] : "");

	if (argc == 3 && text_equal(argv[2], "--seeds")) {
		require(target->write_seeds);
		target->write_seeds();
		return EXIT_SUCCESS;
	}
	for (int i = 2; i < argc; i++) {
		scoped_value(buffer_done) struct buffer bytes = { 0 };

		dprintf(STDOUT_FILENO, "%s\n", argv[i]);
		require(read_file_at(AT_FDCWD, argv[i], GIB, &bytes) == 0);
		fuzz_target_run(target, bytes.bytes, bytes.size);
	}
	return EXIT_SUCCESS;
}
