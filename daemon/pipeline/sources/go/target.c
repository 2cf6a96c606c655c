#include "pipeline/sources/go/target.h"

#include "base/arith.h"
#include "base/clock.h"
#include "pipeline/sources/go/filing.h"
#include "pipeline/sources/go/notices.h"

/* What a process counts after its last reading is lost, so a recording reads after each hundredth of its
 * life. */
#define SHORTEST_PERIOD_NS MILLISECOND_NS
#define LONGEST_RECORDING_PERIOD_NS (250 * MILLISECOND_NS)
#define AGENT_LEAD_NS SECOND_NS
#define RETRY_NS (20 * MILLISECOND_NS)
/* A program is given this long to set its rates. */
#define START_NS SECOND_NS

enum {
	READINGS_PER_AGE = 100,
	/* The pause after a reading, in units of its cost. */
	RECORDING_PAUSE = 10,
	AGENT_PAUSE = 100,
	MAX_UNFILED = 64,
};

/* A bit for each value. */
static const struct {
	unsigned changes, states;
} columns[GO_TYPE_COUNT] = {
	[GO_HEAP] = { 0x3, 0xc },
	[GO_MUTEX] = { 0x3 },
	[GO_BLOCK] = { 0x3 },
	[GO_GOROUTINE] = { .states = 0x1 },
};

struct go_target *go_target_new(struct type_source *source, struct process *process, struct go_reader *reader)
{
	struct go_target *target = reader ? malloc(sizeof(*target)) : NULL;

	if (target)
		*target = (struct go_target){ source, process_ref(process), reader,
			                      .first_ns = monotonic_ns() };
	else
		go_reader_free(reader);
	return target;
}

void go_target_free(struct go_target *target)
{
	if (!target)
		return;
	array_each(unfiled, &target->unfiled)
		go_findings_free(unfiled->findings);
	array_done(&target->unfiled);
	for (enum go_type type = 0; type < GO_TYPE_COUNT; type++)
		go_findings_free(target->states[type]);
	go_reader_free(target->reader);
	process_unref(target->process);
	free(target);
}

static bool is_agent(const struct go_target *target)
{
	return target->source->options->capture.continuous;
}

/* The agent reads once in an interval, shortly before its end, and a young process more often. */
static int64_t next_for_agent(const struct go_target *target, int64_t now_ns, int64_t cost_ns)
{
	int64_t interval_ns = target->source->options->interval_ns;
	int64_t earliest_ns = now_ns + AGENT_PAUSE * cost_ns;
	int64_t due_ns =
		target->source->collector->open->start_ns + interval_ns - min(interval_ns / 4, AGENT_LEAD_NS);
	int64_t age_ns = now_ns - target->process->began_ns;

	if (due_ns <= earliest_ns)
		due_ns += ((earliest_ns - due_ns) / interval_ns + 1) * interval_ns;
	return age_ns < interval_ns ? min(due_ns, earliest_ns + max(age_ns, START_NS)) : due_ns;
}

static int64_t next_for_recording(const struct go_target *target, int64_t now_ns, int64_t cost_ns)
{
	int64_t by_age_ns = min((now_ns - target->first_ns) / READINGS_PER_AGE, LONGEST_RECORDING_PERIOD_NS);
	int64_t by_cost_ns = max(RECORDING_PAUSE * cost_ns, SHORTEST_PERIOD_NS);

	return now_ns + max(by_age_ns, by_cost_ns);
}

/* An idle process has no sample that would bring about a verdict. Returns -EAGAIN while labels are awaited.
 */
static int judge(struct go_target *target, int64_t now_ns)
{
	struct collector *collector = target->source->collector;
	const struct policy *policy = collector->options.pacer->policy;
	struct member *member = interval_member(collector->open, target->process);
	scoped_value(subject_done) struct subject subject = { 0 };
	scoped_value(verdict_done) struct verdict verdict = { 0 };

	if (!member)
		return -EAGAIN;
	member->latest_tid = member->latest_tid ?: target->process->pid;
	member->latest_sample_ns = member->latest_sample_ns ?: now_ns;
	if (!collector_describe(collector, member) || subject_of_member(&subject, member, policy) < 0 ||
	    verdict_init(&verdict, policy, &subject) < 0)
		return -EAGAIN;
	return (int)(verdict.types | (verdict.standing == VERDICT_FINAL ? 0 : policy->types)) & GO_TYPES;
}

static int wanted_types(struct go_target *target, int64_t now_ns)
{
	if (target->is_outside)
		return 0;
	if (!is_agent(target) || !target->source->collector->options.pacer->policy)
		return (int)target->source->types;
	return target->is_go ? judge(target, now_ns) : 0;
}

static void leave_out(struct go_target *target, unsigned types)
{
	go_reader_skip(target->reader, types);
	for (enum go_type type = 0; type < GO_TYPE_COUNT && is_agent(target); type++) {
		if (!(types & go_profile_type(type)))
			continue;
		go_findings_free(take(target->states[type]));
		target->rate_states[type] = GO_RATE_ON;
	}
}

struct job *go_target_begin_reading(struct go_target *target, int64_t now_ns)
{
	int types = target->unfiled.count < MAX_UNFILED ? wanted_types(target, now_ns) : -EAGAIN;

	if (types < 0) {
		target->due_ns = now_ns + RETRY_NS;
		return NULL;
	}
	if (target->is_go && types && target->reader->result < 0) {
		go_notice_failure(target->reader);
		target->has_ended = true;
		return NULL;
	}
	if (target->is_go)
		leave_out(target, GO_TYPES & ~types);
	if (target->is_go && !types) {
		target->due_ns = next_for_agent(target, now_ns, 0);
		return NULL;
	}
	target->reader->types = types;
	target->reader->job.tag = target;
	return &take(target->reader)->job;
}

/* What samples would have told. */
static void describe_process(struct go_target *target)
{
	struct process *process = target->process;
	const struct go_reader *reader = target->reader;

	if (!process->comm[0])
		memcpy(process->comm, reader->comm, sizeof(process->comm));
	memcpy(target->comm, process->comm, sizeof(target->comm));
	target->entry_address = reader->program.entry_address;
	if (!process->start_wall_ns)
		process->start_wall_ns =
			wall_clock_ns() - clock_read_ns(CLOCK_BOOTTIME) + reader->status.start_time_ns;
}

static void take_findings(struct go_target *target, enum go_type type)
{
	struct collector *collector = target->source->collector;
	struct go_findings *findings = take(target->reader->findings[type]);

	if (!findings)
		return;
	if (findings->is_complete) {
		target->was_read = true;
		target->rate_states[type] = findings->rate_state;
	}
	if (findings->is_over_limit)
		go_notice_limit(target->comm, type);
	collector_count_loss(collector, &collector->dropped_no_memory, findings->dropped);
	if (array_push(&target->unfiled, (struct go_unfiled){ type, findings }) == 0)
		return;
	collector_count_loss(collector, &collector->dropped_no_memory, findings->tallies.count);
	go_findings_free(findings);
}

void go_target_end_reading(struct go_target *target, struct go_reader *reader, size_t target_count)
{
	int64_t now_ns = monotonic_ns();

	target->reader = reader;
	if (reader->result == -EAGAIN) {
		target->due_ns = now_ns + max(SHORTEST_PERIOD_NS, now_ns - target->first_ns);
		return;
	}
	/* After an exec, the first look may have been at the next program. */
	if (!reader->is_go || (!target->is_go && target->process->superseded)) {
		target->has_ended = true;
		return;
	}
	target->is_go = true;
	describe_process(target);
	for (enum go_type type = 0; type < GO_TYPE_COUNT; type++)
		take_findings(target, type);

	target->has_ended = reader->result == -ESRCH;
	if (target->has_ended && !target->was_read && !is_agent(target))
		go_notice_failure(reader);
	if (reader->result < 0 || !reader->types) {
		target->due_ns = now_ns;
		target->is_last = false;
	} else {
		target->due_ns =
			is_agent(target)
				? next_for_agent(target, now_ns, reader->cost_ns)
				: next_for_recording(target, now_ns, reader->cost_ns * (int64_t)target_count);
	}
}

static struct go_filing filing_of(const struct go_target *target)
{
	return (struct go_filing){ target->source->collector, target->process, target->comm };
}

void go_target_file(struct go_target *target)
{
	struct go_filing filing = filing_of(target);

	if (!target->unfiled.count || !go_filing_is_ready(&filing, target->entry_address))
		return;
	array_each(unfiled, &target->unfiled) {
		enum go_type type = unfiled->type;

		go_filing_add(&filing, unfiled->findings, go_profile_type(type), columns[type].changes);
		if (columns[type].states && unfiled->findings->is_complete) {
			go_findings_free(target->states[type]);
			target->states[type] = take(unfiled->findings);
		}
		go_findings_free(unfiled->findings);
	}
	target->unfiled.count = 0;
}

/* A recording keeps what a process last had. In the agent, that would add to what its successor has. */
void go_target_end_interval(struct go_target *target, bool is_last)
{
	struct go_filing filing = filing_of(target);
	bool is_gone = target->has_ended || target->is_outside || target->process->ended_ns;
	bool has_started = is_last || is_gone || monotonic_ns() - target->process->began_ns > 2 * START_NS;

	for (enum go_type type = 0; type < GO_TYPE_COUNT; type++) {
		if (target->states[type] && !(is_gone && is_agent(target)))
			go_filing_add(&filing, target->states[type], go_profile_type(type),
			              columns[type].states);
		if (target->is_outside)
			go_findings_free(take(target->states[type]));
		if (has_started && !(is_gone && is_agent(target)))
			go_notice_rate(target->comm, type, target->rate_states[type]);
	}
}
