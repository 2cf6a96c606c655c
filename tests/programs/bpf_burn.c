/* Loads a BPF program named `guest_burn`, attached to nothing, and runs it for some seconds. Then waits. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static const struct bpf_insn count_up[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_JLT | BPF_K, BPF_REG_0, .off = -2, .imm = 2000 },
		{ BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .prog_name = "guest_burn" },
			      run;
	static const char packet[64];

	load.insns = (uintptr_t)count_up;
	load.insn_cnt = sizeof(count_up) / sizeof(*count_up);
	load.license = (uintptr_t) "";
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	for (time_t end = time(NULL) + atoi(argv[1]); time(NULL) <= end;)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0) {
			perror("running the BPF program");
			return 1;
		}
	puts("done");
	fclose(stdout);
	return pause();
}
