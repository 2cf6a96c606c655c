#include "pipeline/sources/heap/ledger.h"

#include <math.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

/* No sample takes longer from the kernel to its stack. */
#define LATEST_SAMPLE_NS (8 * SECOND_NS)

enum {
	MAX_SITES = 1 << 18,
	MAX_ALLOCATIONS = 1 << 20,
};

/* A sample stands for a fraction of objects. */
struct amount {
	double objects, bytes;
};

struct site {
	struct kept_stack *stack;
	int64_t latest_ns;
	int64_t sample_count;     /* since the last report */
	struct amount allocated;  /* the same */
	struct amount live, left; /* at the last check; at the process's exit */
	size_t allocation_count;
	bool was_live; /* in the last report */
};

struct allocation {
	struct site *site;
	struct amount amount;
	int64_t time_ns;
	uint64_t check; /* the last one that found it live */
};

static void add_amount(struct amount *sum, struct amount more)
{
	sum->objects += more.objects;
	sum->bytes += more.bytes;
}

static void site_free(struct site *site)
{
	kept_stack_unref(site->stack);
	free(site);
}

static void allocation_free(struct allocation *allocation)
{
	allocation->site->allocation_count--;
	free(allocation);
}

void heap_ledger_done(struct heap_ledger *ledger)
{
	map_each(slot, &ledger->allocations)
		free(slot->value);
	map_each(slot, &ledger->sites)
		site_free(slot->value);
	map_done(&ledger->allocations);
	map_done(&ledger->sites);
	map_done(&ledger->cuts);
}

static struct site *site_for(struct heap_ledger *ledger, struct kept_stack *stack)
{
	const uint64_t parts[] = { stack->process->id, stack->key.tid,
		                   hash_bytes(stack->frames, stack->count * sizeof(*stack->frames)) };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct site *known = map_get(&ledger->sites, key);
	scoped(free) struct site *site =
		known || ledger->sites.count >= MAX_SITES ? NULL : calloc(1, sizeof(*site));

	if (!site || map_put(&ledger->sites, key, site) < 0)
		return known;
	site->stack = kept_stack_ref(stack);
	return take(site);
}

static bool is_cut_off(const struct heap_ledger *ledger, uint32_t pid, int64_t time_ns)
{
	return time_ns < (intptr_t)map_get(&ledger->cuts, pid);
}

int heap_ledger_add(struct heap_ledger *ledger, const struct sample *sample, struct kept_stack *stack)
{
	uint64_t id = sample->details[HEAP_SAMPLE_ID], bytes = sample->details[HEAP_SAMPLE_BYTES];
	double objects = fmax(1, (double)sample->details[HEAP_SAMPLE_MEAN_BYTES] / (double)(bytes ?: 1));
	struct amount amount = { objects, objects * (double)bytes };
	struct site *site = site_for(ledger, stack);

	if (!site)
		return -ENOMEM;
	if (id && !is_cut_off(ledger, sample->pid, sample->time_ns)) {
		scoped(free) struct allocation *allocation =
			ledger->allocations.count < MAX_ALLOCATIONS ? malloc(sizeof(*allocation)) : NULL;

		if (!allocation || map_put(&ledger->allocations, id, allocation) < 0)
			return -ENOMEM;
		*take(allocation) = (struct allocation){ site, amount, sample->time_ns };
		site->allocation_count++;
	}
	site->latest_ns = sample->time_ns;
	site->sample_count++;
	add_amount(&site->allocated, amount);
	return 0;
}

void heap_ledger_cut(struct heap_ledger *ledger, uint32_t pid, int64_t time_ns)
{
	if (!is_cut_off(ledger, pid, time_ns))
		(void)map_put(&ledger->cuts, pid, (void *)(intptr_t)time_ns);
}

struct check {
	struct heap_ledger *ledger;
	int64_t now_ns;
};

/* Returns whether the kernel is to go on following it. */
static bool note_live(void *context, const struct heap_live *live)
{
	const struct check *check = context;
	struct heap_ledger *ledger = check->ledger;
	struct allocation *allocation = map_get(&ledger->allocations, live->id);

	if (!allocation)
		return check->now_ns - (int64_t)live->time_ns < LATEST_SAMPLE_NS;

	struct site *site = allocation->site;
	if (allocation->check == ledger->checks)
		return true;
	if (is_cut_off(ledger, site->stack->process->pid, allocation->time_ns))
		return false;
	if (site->stack->process->ended_ns) {
		if (ledger->keeps_leaks)
			add_amount(&site->left, allocation->amount);
		return false;
	}
	add_amount(&site->live, allocation->amount);
	allocation->check = ledger->checks;
	return true;
}

static bool drop_unless_live(void *value, void *ledger)
{
	struct allocation *allocation = value;
	bool is_gone = allocation->check != ((struct heap_ledger *)ledger)->checks;

	if (is_gone)
		allocation_free(allocation);
	return is_gone;
}

static bool is_old_cut(void *time_ns, void *check)
{
	return ((struct check *)check)->now_ns - (intptr_t)time_ns > LATEST_SAMPLE_NS;
}

void heap_ledger_check(struct heap_ledger *ledger, struct heap_watch *watch, int64_t now_ns)
{
	struct check check = { ledger, now_ns };

	ledger->checks++;
	map_each(slot, &ledger->sites)
		((struct site *)slot->value)->live = (struct amount){ 0 };
	heap_watch_each_live(watch, note_live, &check);
	map_remove_if(&ledger->allocations, drop_unless_live, ledger);
	map_remove_if(&ledger->cuts, is_old_cut, &check);
	ledger->checked_count = ledger->allocations.count;
}

/* How many of the leaf's frames are operator new, which would otherwise be the site of all that C++ does. */
static size_t count_wrappers(const struct kept_stack *stack)
{
	size_t count = 0;

	for (; count + 1 < stack->count; count++) {
		const struct frame *frame = stack->frames[count].frame;
		const char *name = frame->line_count ? frame->lines[frame->line_count - 1].name : "";
		const char *rest = text_after(name, "operator new");

		if (!rest || (*rest && *rest != '(' && *rest != '['))
			break;
	}
	return count;
}

bool heap_ledger_has_names(const struct heap_ledger *ledger)
{
	map_each(slot, &ledger->sites) {
		const struct kept_stack *stack = ((struct site *)slot->value)->stack;
		const struct frame *frame = stack->frames[count_wrappers(stack)].frame;

		if (frame->cache->module && frame->serial > frame->cache->answered)
			return false;
	}
	return true;
}

static void report_site(struct site *site, struct collector *collector)
{
	const struct kept_stack *whole = site->stack;
	struct amount live = site->live;
	size_t wrappers = count_wrappers(whole);
	scoped(kept_stack_unref) struct kept_stack *trimmed =
		wrappers ? kept_stack_new(whole->process, whole->cgroup_id, whole->key,
	                                  whole->frames + wrappers, whole->count - wrappers)
			 : NULL;

	add_amount(&live, site->left);

	/* Zeros are told once: they replace the last reading, if nothing else of the process does. */
	struct tally tally = { site->sample_count,
		               { llround(site->allocated.objects), llround(site->allocated.bytes),
		                 llround(live.objects), llround(live.bytes) } };
	if (site->sample_count || live.objects > 0 || site->was_live)
		collector_add(collector, collector->open, trimmed ?: whole,
		              &(struct reading){ PROFILE_HEAP, THREAD_NO_STATE, site->latest_ns, tally });
	site->was_live = live.objects > 0;
	site->sample_count = 0;
	site->allocated = (struct amount){ 0 };
}

/* Leaks are reported anew for as long as late samples can add to them. */
static bool drop_if_unused(void *value, void *now_ns)
{
	struct site *site = value;
	int64_t ended_ns = site->stack->process->ended_ns;
	bool is_unused = !site->allocation_count &&
	                 (!site->was_live || (ended_ns && *(int64_t *)now_ns - ended_ns > LATEST_SAMPLE_NS));

	if (is_unused)
		site_free(site);
	return is_unused;
}

void heap_ledger_report(struct heap_ledger *ledger, struct collector *collector, int64_t now_ns)
{
	map_each(slot, &ledger->sites)
		report_site(slot->value, collector);
	map_remove_if(&ledger->sites, drop_if_unused, &now_ns);
}
