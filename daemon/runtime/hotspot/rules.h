/* How to get from a frame of generated code to its caller's. rules_x86_64.c has what depends on the CPU. */
#pragma once

#include "runtime/hotspot/blob.h"
#include "unwind/frame_state.h"

enum {
	JVM_MAX_RULES = 10
};

/* A register plus an offset, or the word at that address. */
struct jvm_place {
	int32_t offset;
	uint8_t base;
	bool is_loaded;
};

struct jvm_rule {
	struct jvm_place pc, sp, fp;
};

/* Generated code has no unwind data. Where its instructions leave doubt, the walk tries each rule in turn. */
struct jvm_rules {
	enum jvm_phase {
		PHASE_BODY,
		PHASE_ENTERING, /* in the interpreter, the method is then in a register */
		PHASE_LEAVING,  /* in the interpreter, it is then no longer known */
	} phase;
	uint8_t count;
	struct jvm_rule items[JVM_MAX_RULES];
};

void jvm_rules_for_return(const struct jvm_blob *blob, struct jvm_rules *ret);
void jvm_rules_for_interruption(struct jvm_reader *reader, struct jvm_layout *layout,
                                const struct jvm_blob *blob, uint64_t pc, struct jvm_rules *ret);

bool jvm_follows_call(struct jvm_reader *reader, uint64_t address);

/* Returns 0, -EFAULT if the copy of the stack lacks a word, or -EINVAL. */
int jvm_rule_apply(const struct jvm_rule *rule, const struct frame_state *state,
                   const struct stack_copy *stack, struct frame_state *caller);

/* The state in which a callee that saved a frame pointer below the return address at `slot` will return. */
bool jvm_state_at_slot(const struct stack_copy *stack, uint64_t slot, struct frame_state *ret);

struct jvm_interpreted_frame {
	uint64_t method;
	/* Pointers to the current bytecode, or 0. The first is right only in the method's own code. */
	uint64_t live_bytecode, saved_bytecode;
};

bool jvm_interpreted_frame_read(const struct frame_state *state, const struct stack_copy *stack,
                                enum jvm_phase phase, struct jvm_interpreted_frame *ret);
