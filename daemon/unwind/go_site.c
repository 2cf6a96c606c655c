#include "unwind/go_site.h"

#include "base/arith.h"
#include "base/text.h"
#include "unwind/go_frame.h"

/* Their numeric IDs change between releases, and their names do not. */
static const struct special {
	const char *name;
	enum go_role role;
	unsigned traits;
} specials[] = {
	{ "runtime.systemstack", GO_ROLE_SYSTEMSTACK },
	{ "runtime.morestack", GO_ROLE_MORESTACK, GROWS_STACK },
	{ "runtime.morestack_noctxt", GO_ROLE_PLAIN, GROWS_STACK },
	{ "runtime.mcall", GO_ROLE_MCALL },
	{ "gogo", GO_ROLE_GOGO },
	{ "runtime.asmcgocall", GO_ROLE_CALL_OF_C },
	{ "runtime.cgocallback", GO_ROLE_CALL_FROM_C },
	{ "runtime.clone", GO_ROLE_CLONE },
	{ "runtime.mstart", GO_ROLE_MSTART, IS_OUTERMOST },
	{ "runtime.gopanic", GO_ROLE_PANIC },
	{ "runtime.panicwrap", GO_ROLE_PANIC },
	{ "runtime.sigpanic", GO_ROLE_PANIC, CALLER_WAS_INTERRUPTED | IS_INJECTED },
	{ "runtime.sigpanic0", GO_ROLE_PANIC, CALLER_WAS_INTERRUPTED | IS_INJECTED },
	{ "runtime.asyncPreempt", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED | IS_INJECTED },
	{ "runtime.debugCallV2", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED | IS_INJECTED },
	{ "runtime.cgoSigtramp", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED },
	{ "runtime.sigtramp", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED | SAVES_C_REGISTERS },
	{ "runtime.sigreturn", GO_ROLE_PLAIN, RETURNS_FROM_SIGNAL },
	{ "runtime.sigreturn__sigaction", GO_ROLE_PLAIN, RETURNS_FROM_SIGNAL },
	{ "crosscall2", GO_ROLE_PLAIN, SAVES_C_REGISTERS },
	{ "_rt0_amd64_lib", GO_ROLE_PLAIN, SAVES_C_REGISTERS },
	{ "_rt0_amd64_linux", GO_ROLE_PLAIN, IS_OUTERMOST },
	{ "_rt0_amd64", GO_ROLE_PLAIN, IS_OUTERMOST },
	{ "_rt0_arm64_lib", GO_ROLE_PLAIN, SAVES_C_REGISTERS },
	{ "_rt0_arm64_linux", GO_ROLE_PLAIN, IS_OUTERMOST },
	{ "_rt0_arm64", GO_ROLE_PLAIN, IS_OUTERMOST },
};

static int is_all_wrappers(const struct go_frame *place)
{
	struct go_call calls[GO_MAX_CALLS];
	int count = go_function_calls(object_go_table(place->code->object), place->code->source,
	                              &place->function, place->address, calls);

	for (int i = 0; i < count; i++)
		if (!calls[i].is_wrapper)
			return false;
	return count < 0 ? count : true;
}

static int classify(const struct go_frame *place, struct special *ret)
{
	const struct go_function *function = &place->function;
	char name[64];

	*ret = (struct special){ .role = function->writes_sp ? GO_ROLE_MOVES_SP : GO_ROLE_PLAIN,
		                 .traits = function->is_outermost ? IS_OUTERMOST : 0 };
	if (function->is_wrapper && !function->writes_sp) {
		int r = is_all_wrappers(place);
		if (r > 0)
			ret->role = GO_ROLE_WRAPPER;
		return r < 0 && r != -EBADMSG ? r : 0;
	}
	if (!function->is_special)
		return 0;

	int r = go_table_name(object_go_table(place->code->object), place->code->source, function->name, name,
	                      sizeof(name));
	for (size_t i = 0; r == 0 && i < COUNT_OF(specials); i++)
		if (text_equal(name, specials[i].name))
			*ret = specials[i];
	return r;
}

int go_site_examine(const struct code *code, uint64_t elf_address, bool is_interrupted,
                    struct frame_rule *storage, struct site *ret)
{
	struct go_frame place = { code, elf_address - !is_interrupted, is_interrupted };
	const struct go_table *table = object_go_table(code->object);
	struct special special = { 0 };

	if (!table)
		return -ENOENT;
	int r = go_function_find(table, code->source, place.address, &place.function);
	if (r == 0)
		r = go_function_frame_size(table, code->source, &place.function, place.address,
		                           &place.frame_size);
	if (r == 0)
		r = classify(&place, &special);
	if (r < 0 && r != -EBADMSG)
		return r;

	*storage = (struct frame_rule){ 0 };
	*ret = (struct site){ .kind = SITE_DAMAGED, .rule = storage };
	if (r == 0) {
		storage->is_outermost = special.traits & IS_OUTERMOST;
		r = storage->is_outermost ? SITE_GO
		                          : go_frame_describe(&place, special.role, special.traits, storage);
		if (r < 0)
			return r;
		ret->kind = r;
		ret->function_start = place.function.entry;
		ret->go_role = special.role;
	}
	return 0;
}
