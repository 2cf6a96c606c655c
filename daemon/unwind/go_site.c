#include "unwind/go_site.h"

#include <stddef.h>
#include <ucontext.h>

#include "base/arith.h"
#include "base/text.h"
#include "object/go_table.h"

enum {
	WORD = sizeof(uint64_t),
	HOST_FRAME_BYTES = 6 * WORD,

	/* The instructions that set up and take down a frame pointer. */
	MAX_PROLOGUE_BYTES = 16,
	FRAME_POINTER_SETUP_BYTES = 10,
	FRAME_RELEASE_BYTES = 4,
};

enum trait {
	IS_OUTERMOST = 1 << 0,
	CALLER_WAS_INTERRUPTED = 1 << 1, /* no call left its return address */
	SAVES_C_REGISTERS = 1 << 2,
	RETURNS_FROM_SIGNAL = 1 << 3,
};

/* Their numeric IDs change between releases, and their names do not. */
static const struct special {
	const char *name;
	enum go_role role;
	unsigned traits;
} specials[] = {
	{ "runtime.systemstack", GO_ROLE_SYSTEMSTACK },
	{ "runtime.morestack", GO_ROLE_MORESTACK },
	{ "runtime.mcall", GO_ROLE_MCALL },
	{ "gogo", GO_ROLE_GOGO },
	{ "runtime.asmcgocall", GO_ROLE_CALL_OF_C },
	{ "runtime.cgocallback", GO_ROLE_CALL_FROM_C },
	{ "runtime.clone", GO_ROLE_CLONE },
	{ "runtime.mstart", GO_ROLE_MSTART, IS_OUTERMOST },
	{ "runtime.gopanic", GO_ROLE_PANIC },
	{ "runtime.panicwrap", GO_ROLE_PANIC },
	{ "runtime.sigpanic", GO_ROLE_PANIC, CALLER_WAS_INTERRUPTED },
	{ "runtime.sigpanic0", GO_ROLE_PANIC, CALLER_WAS_INTERRUPTED },
	{ "runtime.asyncPreempt", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED },
	{ "runtime.debugCallV2", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED },
	{ "runtime.cgoSigtramp", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED },
	{ "runtime.sigtramp", GO_ROLE_PLAIN, CALLER_WAS_INTERRUPTED | SAVES_C_REGISTERS },
	{ "runtime.sigreturn", GO_ROLE_PLAIN, RETURNS_FROM_SIGNAL },
	{ "runtime.sigreturn__sigaction", GO_ROLE_PLAIN, RETURNS_FROM_SIGNAL },
	{ "crosscall2", GO_ROLE_PLAIN, SAVES_C_REGISTERS },
	{ "_rt0_amd64_lib", GO_ROLE_PLAIN, SAVES_C_REGISTERS },
	{ "_rt0_amd64_linux", GO_ROLE_PLAIN, IS_OUTERMOST },
	{ "_rt0_amd64", GO_ROLE_PLAIN, IS_OUTERMOST },
};

/* An address, and what the table says about it. */
struct place {
	const struct go_table *table;
	const struct source *source;
	uint64_t address;
	bool is_interrupted;
	struct go_function function;
	struct go_run frame_size;
};

static int is_all_wrappers(const struct place *place)
{
	struct go_call calls[GO_MAX_CALLS];
	int count = go_function_calls(place->table, place->source, &place->function, place->address, calls);

	for (int i = 0; i < count; i++)
		if (!calls[i].is_wrapper)
			return false;
	return count < 0 ? count : true;
}

static int classify(const struct place *place, struct special *ret)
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

	int r = go_table_name(place->table, place->source, function->name, name, sizeof(name));
	for (size_t i = 0; r == 0 && i < COUNT_OF(specials); i++)
		if (text_equal(name, specials[i].name))
			*ret = specials[i];
	return r;
}

static void add_saved(struct frame_rule *rule, unsigned target, int32_t offset)
{
	frame_rule_add(rule, target, (struct location){ .kind = LOCATION_AT_CFA, .offset = offset });
}

static void set_cfa(struct frame_rule *rule, unsigned base, int32_t offset)
{
	rule->cfa = (struct location){ .kind = LOCATION_REGISTER, .base = base, .offset = offset };
}

/* The stack pointer is at the ucontext_t that the kernel saved. */
static void describe_signal_return(struct frame_rule *rule)
{
	static const uint8_t slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	set_cfa(rule, REGISTER_SP, offsetof(ucontext_t, uc_mcontext.gregs));
	rule->is_signal_frame = true;
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		add_saved(rule, number, slots[number] * WORD);
}

static bool frame_pointer_is_set(const struct place *place)
{
	const struct go_run *run = &place->frame_size;

	if (!place->is_interrupted)
		return run->value >= WORD;
	bool in_prologue = run->start - place->function.entry < MAX_PROLOGUE_BYTES &&
	                   place->address - run->start < FRAME_POINTER_SETUP_BYTES;
	return run->value > WORD && !in_prologue && run->end - place->address > FRAME_RELEASE_BYTES;
}

/* Go has no callee-saved registers but the frame pointer, which tops every frame. */
static enum site_kind describe(const struct place *place, const struct special *special,
                               struct frame_rule *rule)
{
	static const uint8_t host_registers[] = { REGISTER_R15, REGISTER_R14, REGISTER_R13, REGISTER_R12,
		                                  REGISTER_RBX };
	int32_t size = place->frame_size.value;

	if (special->traits & IS_OUTERMOST) {
		rule->is_outermost = true;
		return SITE_GO;
	}
	if (special->traits & RETURNS_FROM_SIGNAL) {
		describe_signal_return(rule);
		return SITE_GO;
	}
	if (size == -WORD) { /* around vfork, the return address is popped into a register */
		set_cfa(rule, REGISTER_SP, 0);
		frame_rule_add(rule, REGISTER_PC,
		               (struct location){ .kind = LOCATION_REGISTER, .base = REGISTER_R12 });
		return SITE_GO;
	}
	if (size < 0 || size > INT32_MAX - WORD)
		return SITE_DAMAGED;

	if (special->role == GO_ROLE_MOVES_SP && frame_pointer_is_set(place))
		set_cfa(rule, REGISTER_FP, 2 * WORD);
	else if (special->role != GO_ROLE_MOVES_SP || place->is_interrupted)
		set_cfa(rule, REGISTER_SP, size + WORD);
	else
		return SITE_UNKNOWN;
	rule->is_signal_frame = special->traits & CALLER_WAS_INTERRUPTED;
	add_saved(rule, REGISTER_PC, -WORD);
	if (size > 0)
		add_saved(rule, REGISTER_FP, -2 * WORD);
	if ((special->traits & SAVES_C_REGISTERS) && size >= HOST_FRAME_BYTES)
		for (int i = 0; i < (int)COUNT_OF(host_registers); i++)
			add_saved(rule, host_registers[i], -(3 + i) * WORD);
	return SITE_GO;
}

int go_site_examine(const struct code *code, uint64_t elf_address, bool is_interrupted,
                    struct frame_rule *storage, struct site *ret)
{
	struct place place = { object_go_table(code->object), code->source, elf_address - !is_interrupted,
		               is_interrupted };
	struct special special;

	if (!place.table)
		return -ENOENT;
	int r = go_function_find(place.table, place.source, place.address, &place.function);
	if (r == 0)
		r = go_function_frame_size(place.table, place.source, &place.function, place.address,
		                           &place.frame_size);
	if (r == 0)
		r = classify(&place, &special);
	if (r < 0 && r != -EBADMSG)
		return r;

	*storage = (struct frame_rule){ 0 };
	*ret = (struct site){ .kind = SITE_DAMAGED, .rule = storage };
	if (r == 0) {
		ret->kind = describe(&place, &special, storage);
		ret->function_start = place.function.entry;
		ret->go_role = special.role;
	}
	return 0;
}
