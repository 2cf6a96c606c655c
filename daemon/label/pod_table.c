#include "label/pod_table.h"

#include "base/hash.h"
#include "base/text.h"

struct entry {
	struct pod *pod;
	unsigned listing;
	bool is_gone;
	int64_t used_ns;
};

static uint64_t key_of(const char *uid)
{
	return hash_bytes(uid, strlen(uid));
}

static void entry_free(struct pod_table *table, struct entry *entry)
{
	table->gone_count -= entry->is_gone;
	pod_free(entry->pod);
	free(entry);
}

void pod_table_done(struct pod_table *table)
{
	map_each(slot, &table->by_uid)
		entry_free(table, slot->value);
	map_done(&table->by_uid);
}

static void set_gone(struct pod_table *table, struct entry *entry, bool is_gone, int64_t now_ns)
{
	table->gone_count = table->gone_count - entry->is_gone + is_gone;
	entry->is_gone = is_gone;
	entry->used_ns = now_ns;
}

static void forget_oldest_gone(struct pod_table *table)
{
	const struct entry *oldest = NULL;

	map_each(slot, &table->by_uid) {
		const struct entry *entry = slot->value;

		if (entry->is_gone && (!oldest || entry->used_ns < oldest->used_ns))
			oldest = entry;
	}
	if (oldest)
		entry_free(table, map_remove(&table->by_uid, key_of(oldest->pod->cgroup_uid)));
}

static int add_entry(struct pod_table *table, uint64_t key, struct entry **ret)
{
	if (table->gone_count >= POD_TABLE_MAX_GONE || table->by_uid.count >= POD_TABLE_MAX_PODS)
		forget_oldest_gone(table);
	if (table->by_uid.count >= POD_TABLE_MAX_PODS)
		return -ENOSPC;

	scoped(free) struct entry *entry = calloc(1, sizeof(*entry));
	if (!entry || map_put(&table->by_uid, key, entry) < 0)
		return -ENOMEM;
	*ret = take(entry);
	return 0;
}

int pod_table_put(struct pod_table *table, struct pod *pod, bool is_gone, int64_t now_ns)
{
	uint64_t key = key_of(pod->cgroup_uid);
	struct entry *entry = map_get(&table->by_uid, key);
	int r = entry ? 0 : add_entry(table, key, &entry);

	if (r < 0) {
		pod_free(pod);
		return r;
	}
	if (entry->pod)
		pod_inherit_containers(pod, entry->pod);
	pod_free(entry->pod);
	entry->pod = pod;
	entry->listing = table->listing;
	set_gone(table, entry, is_gone || pod->has_ended, now_ns);
	return 0;
}

void pod_table_begin_listing(struct pod_table *table)
{
	table->listing++;
}

void pod_table_end_listing(struct pod_table *table, int64_t now_ns)
{
	map_each(slot, &table->by_uid) {
		struct entry *entry = slot->value;

		if (entry->listing != table->listing && !entry->is_gone)
			set_gone(table, entry, true, now_ns);
	}
}

static struct entry *find_entry(struct pod_table *table, const struct cgroup_container *level)
{
	if (*level->pod_uid) {
		struct entry *entry = map_get(&table->by_uid, key_of(level->pod_uid));

		if (entry && text_equal(entry->pod->cgroup_uid, level->pod_uid))
			return entry;
	}
	map_each(slot, &table->by_uid)
		if (pod_find_container(((struct entry *)slot->value)->pod, level->id))
			return slot->value;
	return NULL;
}

const struct pod *pod_table_find(struct pod_table *table, const struct cgroup_container *level,
                                 int64_t now_ns)
{
	struct entry *entry = find_entry(table, level);

	if (!entry)
		return NULL;
	entry->used_ns = now_ns;
	return entry->pod;
}

struct sweep {
	struct pod_table *table;
	int64_t now_ns;
};

static bool drop_if_long_gone(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct entry *entry = value;

	if (!entry->is_gone || sweep->now_ns - entry->used_ns < POD_TABLE_HOLD_NS)
		return false;
	entry_free(sweep->table, entry);
	return true;
}

void pod_table_sweep(struct pod_table *table, int64_t now_ns)
{
	map_remove_if(&table->by_uid, drop_if_long_gone, &(struct sweep){ table, now_ns });
}
