#include "pipeline/quality.h"

#include <inttypes.h>
#include <limits.h>

#include "base/arith.h"
#include "base/text.h"
#include "profile/profile.h"

void quality_done(struct quality *quality)
{
	intern_done(&quality->paths);
	intern_done(&quality->texts);
	array_done(&quality->binaries);
}

struct binary_quality *quality_of(struct quality *quality, const char *path)
{
	if (array_reserve(&quality->binaries, quality->binaries.count + 1) < 0)
		return NULL;

	uint32_t id = intern_add(&quality->paths, path, strlen(path) + 1);
	if (id > quality->binaries.count)
		quality->binaries.items[quality->binaries.count++] =
			(struct binary_quality){ intern_bytes(&quality->paths, id) };
	return id ? &quality->binaries.items[id - 1] : NULL;
}

const char *quality_keep_text(struct quality *quality, const char *text)
{
	uint32_t id = intern_add(&quality->texts, text, strlen(text) + 1);

	return id ? intern_bytes(&quality->texts, id) : NULL;
}

static const char *remedy_for_cut(enum unwind_end end)
{
	switch (end) {
	case UNWIND_PENDING:
		return "its file system was too slow";
	case UNWIND_TOO_DEEP:
		return "the innermost frames are kept; Go's own records hold 32 before Go 1.23, and 128 "
		       "since";
	case UNWIND_STACK_CUT:
		return "the stack is larger than the sampler copies; root and a lower --frequency both allow "
		       "more";
	case UNWIND_UNREADABLE_PAGE:
		return "a page of the stack was swapped out or being copied; the plain perf sampler also "
		       "stops "
		       "at one that was never used";
	case UNWIND_NO_RULE:
		return "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer";
	case UNWIND_BAD_RULE:
		return "its unwind data is damaged or wrong, as in some hand-written assembly";
	case UNWIND_UNMAPPED:
		return "the caller is in no known mapping: process events were lost, or the stack was being "
		       "switched";
	case UNWIND_UNREADABLE_FILE:
		return "it was deleted or changed before it could be read, or we may not read it";
	case UNWIND_32_BIT:
		return "only the leaf of a 32-bit process is known";
	case UNWIND_TOO_COSTLY:
		return "its unwind data is very large, and later samples get further";
	case UNWIND_NO_MEMORY:
		return "raise --memory-limit";
	case UNWIND_NOT_COPIED:
		return "the counts by caller are exact all the same; probe fewer functions for more whole "
		       "stacks";
	case UNWIND_NO_GOROUTINE:
		return "only the BPF sampler follows Go onto its system stacks; run as root";
	default:
		return "";
	}
}

static void print_name_remedy(const struct binary_quality *binary, FILE *out)
{
	if (text_equal(binary->path, PROFILE_KERNEL_MAPPING))
		fprintf(out, "/proc/kallsyms hides its addresses, or lacks them; run as root with "
		             "kernel.kptr_restrict below 2");
	else if (!binary->build_id)
		fprintf(out, "there is no ELF file to name them from");
	else if (binary->detail >= SYMBOL_DETAIL_SYMBOLS)
		fprintf(out, "no symbol covers them");
	else if (!*binary->build_id)
		fprintf(out, "it is stripped and has no build ID; use a build that keeps its symbols");
	else
		fprintf(out,
		        "it is stripped; install its debug package (on Debian, PACKAGE-dbgsym), or give "
		        "--debug-dir or --debuginfod for build ID %s",
		        binary->build_id);
}

static void print_printable(FILE *out, const char *format, const char *text)
{
	char printable[PATH_MAX];

	snprintf(printable, sizeof(printable), "%s", text);
	text_make_printable(printable);
	fprintf(out, format, printable);
}

static double percent(uint64_t part, uint64_t all)
{
	return all ? 100.0 * (double)part / (double)all : 0;
}

static void print_binary(const struct binary_quality *binary, FILE *out)
{
	static const char *const details[] = { "none", "exports", "symbols", "lines" };
	uint64_t cut = 0;

	for (int end = 0; end < UNWIND_END_COUNT; end++)
		cut += binary->cut[end];
	fprintf(out, "%8" PRIu64 " %6.1f%% %7.1f%%  %-8s", binary->stacks, percent(cut, binary->stacks),
	        percent(binary->unnamed_frames, binary->frames), details[binary->detail]);
	print_printable(out, " %s\n", binary->path);

	for (int end = 0; end < UNWIND_END_COUNT; end++)
		if (binary->cut[end])
			fprintf(out, "%10s%" PRIu64 " cut, %s: %s\n", "", binary->cut[end],
			        unwind_end_text(end), remedy_for_cut(end));
	if (binary->problem)
		print_printable(out, "          names: %s\n", binary->problem);
	if (binary->unnamed_frames) {
		fprintf(out, "%10sunnamed frames: ", "");
		print_name_remedy(binary, out);
		fputc('\n', out);
	}
}

static int busiest_first(const void *left, const void *right)
{
	const struct binary_quality *a = left, *b = right;

	return compare(b->stacks, a->stacks) ?: strcmp(a->path, b->path);
}

void quality_print(struct quality *quality, FILE *out)
{
	array_sort(&quality->binaries, busiest_first);
	fprintf(out, "%8s %7s %8s  %-8s %s\n", "Stacks", "Cut", "Unnamed", "Names", "Binary");
	array_each(binary, &quality->binaries)
		print_binary(binary, out);
}
