#include "pipeline/pacer.h"

#include "base/arith.h"
#include "base/clock.h"
#include "label/process_labels.h"
#include "pipeline/budget/cpu_guard.h"
#include "profile/type_set.h"

#define FAST_TIMER_HOLD_NS MINUTE_NS

int subject_of_member(struct subject *subject, const struct member *member, const struct policy *policy)
{
	return subject_init(subject, member->process, member->cgroup_path,
	                    member->executable ? member->executable->object : NULL, policy->rules);
}

static void set_timer(const struct pacer *pacer)
{
	capture_set_frequency(pacer->capture, cpu_guard_rate(pacer->frequency_hz, pacer->rate_share),
	                      cpu_guard_rate(max(pacer->frequency_hz, pacer->fastest_hz), pacer->rate_share));
}

void pacer_forget(struct pacer *pacer)
{
	pacer->generation++;
	capture_forget_rates(pacer->capture);
}

void pacer_set_frequency(struct pacer *pacer, unsigned frequency_hz)
{
	pacer->frequency_hz = frequency_hz;
	set_timer(pacer);
}

void pacer_set_rate_share(struct pacer *pacer, double share)
{
	pacer->rate_share = share;
	set_timer(pacer);
}

/* Until a verdict is final, it may speed a process up or slow it down, but not exclude it. */
static void judge(struct pacer *pacer, struct member *member)
{
	scoped_value(subject_done) struct subject subject = { 0 };
	scoped_value(verdict_done) struct verdict verdict = { 0 };
	bool is_judged = subject_of_member(&subject, member, pacer->policy) == 0 &&
	                 verdict_init(&verdict, pacer->policy, &subject) == 0;

	member->types = is_judged && verdict.standing == VERDICT_FINAL ? verdict.types
	                                                               : verdict.types | pacer->policy->types;
	member->own_types = verdict.has_own_types ? verdict.types : 0;
	pacer->asked_types |= member->types;
	member->frequency_hz = verdict.frequency_hz;
}

static void keep_timer_up_to(struct pacer *pacer, unsigned frequency_hz, int64_t now_ns)
{
	if (frequency_hz < pacer->fastest_hz)
		return;
	pacer->fastest_until_ns = now_ns + FAST_TIMER_HOLD_NS;
	if (frequency_hz > pacer->fastest_hz) {
		pacer->fastest_hz = frequency_hz;
		set_timer(pacer);
	}
}

bool pacer_admit(struct pacer *pacer, struct member *member, const struct sample *sample)
{
	uint64_t case_key = (sample->rate_key + pacer->generation) | UINT64_C(1) << 63;

	if (member->judged_key != case_key)
		judge(pacer, member);
	member->judged_key = case_key;
	if (!(member->types & TIMER_TYPES)) {
		capture_set_rate(pacer->capture, sample, 0);
	} else if (member->frequency_hz) {
		keep_timer_up_to(pacer, member->frequency_hz, sample->time_ns);
		capture_set_rate(pacer->capture, sample,
		                 cpu_guard_rate(member->frequency_hz, pacer->rate_share));
	}
	return member->types & (sample->source_types ?: TIMER_TYPES);
}

void pacer_sweep(struct pacer *pacer, int64_t now_ns)
{
	if (pacer->fastest_hz && now_ns > pacer->fastest_until_ns) {
		pacer->fastest_hz = 0;
		set_timer(pacer);
	}
}
