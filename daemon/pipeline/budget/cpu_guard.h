/* Decides which share of the configured sampling rate keeps the agent within its CPU budget. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the place of a limit. */
#define CPU_LIMIT_DEFAULT 0.0
#define CPU_LIMIT_NONE (-1.0)

struct cpu_guard {
	double limit; /* in CPUs; 0 for none */
	double share; /* of the rate, above 0 and up to 1 */
	double use;   /* in CPUs, between the last two readings */
	uint64_t lowerings;

	int64_t read_ns, cpu_ns; /* the last reading */
	int64_t grace_until_ns;
	double excess_ns; /* spent above the limit, and not made up for */
};

/* The default grows with the machine, and with a rate above the usual: whoever asks for that means to pay. */
double cpu_guard_default_limit(unsigned cpus, unsigned fastest_hz);

/* `cpu_ns` is all the CPU time spent so far. Until `grace_ns` have passed, what is spent is forgiven. */
void cpu_guard_init(struct cpu_guard *guard, int64_t now_ns, int64_t cpu_ns, int64_t grace_ns);

/* Takes a reading, and sets the share. It goes no lower than gives 1 Hz at `fastest_hz`. */
void cpu_guard_read(struct cpu_guard *guard, int64_t now_ns, int64_t cpu_ns, unsigned fastest_hz);

/* A lowered rate is 1 or a prime other than 2 and 5, so as not to keep step with periodic work. */
unsigned cpu_guard_rate(unsigned frequency_hz, double share);
