/* Lists the BPF programs that a process holds, with the instructions that the verifier processed for each. */
#include <glob.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns 0 if the descriptor is no program's. */
static unsigned read_program_id(const char *fdinfo_path)
{
	FILE *file = fopen(fdinfo_path, "r");
	unsigned id = 0;

	for (char line[256]; file && fgets(line, sizeof(line), file);)
		sscanf(line, "prog_id: %u", &id);
	if (file)
		fclose(file);
	return id;
}

static void print_program(unsigned id)
{
	static union bpf_attr open, ask;
	struct bpf_prog_info info = { 0 };

	open.prog_id = id;
	ask.info.bpf_fd = syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &open, sizeof(open));
	ask.info.info = (uintptr_t)&info;
	ask.info.info_len = sizeof(info);
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &ask, sizeof(ask)) == 0)
		printf("%s %u\n", info.name, info.verified_insns);
}

int main(int argc, char **argv)
{
	char pattern[64];
	glob_t paths;

	snprintf(pattern, sizeof(pattern), "/proc/%s/fdinfo/*", argv[1]);
	if (glob(pattern, 0, NULL, &paths))
		return 1;
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		unsigned id = read_program_id(paths.gl_pathv[i]);

		if (id)
			print_program(id);
	}
	return 0;
}
