#include "process/code_finder.h"

struct sample_origin sample_origin_of(const struct process_table *table, const struct process *process,
                                      uint32_t tid, int64_t time_ns)
{
	struct sample_origin origin = { time_ns, process->mount_namespace, tid };
	size_t count = 0;

	if (tid != process->pid)
		origin.witnesses[count++] = process->pid;
	for (; process && process->parent_pid && count < LOCATOR_WITNESSES;
	     process = process_table_get(table, process->parent_pid))
		origin.witnesses[count++] = process->parent_pid;
	return origin;
}

struct code code_finder_find(void *context, uint64_t runtime_address)
{
	const struct code_finder *finder = context;
	const struct process_view *view = finder->view;
	struct mapping *mapping = space_find(view->space, runtime_address);

	if (!mapping && view->snapshot) {
		if (!inspector_need_snapshot(finder->inspector, view, finder->origin.tid,
		                             finder->origin.time_ns))
			return (struct code){ .kind = CODE_PENDING };
		mapping = space_find(view->snapshot->space, runtime_address);
	}
	if (!mapping)
		return (struct code){ .kind = CODE_NONE };

	struct code code = { module_table_resolve(finder->modules, mapping, runtime_address, &finder->origin),
		             .owner = mapping };
	if (code.kind == CODE_OBJECT) {
		code.object = mapping->module->object;
		code.object_id = mapping->module->id;
		code.source = &mapping->module->source;
		code.bias = mapping->bias;
	}
	return code;
}
