/* libfuzzer --target=NAME [libFuzzer's options]. libFuzzer leaves options with two dashes alone. */
#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = *argc > 1 ? text_after((*argv)[1], "--target=") : NULL;

	target = fuzz_target_start(name ?: "");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_target_run(target, bytes, size);
	return 0;
}
