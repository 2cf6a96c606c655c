#include "runtime/hotspot/site.h"

#include "runtime/hotspot/scopes.h"

struct draft {
	enum jvm_site_kind kind;
	bool is_interrupted;
	struct jvm_rules rules;
	size_t line_count;
	struct runtime_line lines[JVM_MAX_SCOPES];
	char stub_name[96];
};

static bool add_line(struct jvm_site_reader *sites, struct jvm_scope scope, bool knows_place,
                     struct draft *draft)
{
	const struct jvm_method *method =
		jvm_memo_method(sites->memo, sites->reader, sites->layout, scope.method);

	if (!method)
		return false;
	knows_place |= method->line_count == 1;
	draft->lines[draft->line_count++] = (struct runtime_line){
		method->name,
		method->file,
		knows_place ? jvm_method_line(method, max(scope.bytecode_index, 0)) : 0,
		jvm_method_first_line(method),
	};
	return true;
}

/* Without scopes, there is only the method that was compiled. */
static void name_compiled(struct jvm_site_reader *sites, const struct jvm_blob *blob, uint32_t scope_offset,
                          struct draft *draft)
{
	struct jvm_scope scopes[JVM_MAX_SCOPES];
	size_t count = jvm_scopes_read(sites->reader, sites->layout, blob, scope_offset, scopes);
	bool is_whole = count > 0;

	sites->reader->failed = false;
	for (size_t i = 0; i < count && is_whole; i++)
		is_whole = add_line(sites, scopes[i], true, draft);
	if (is_whole)
		return;
	draft->line_count = 0;
	add_line(sites, (struct jvm_scope){ blob->method }, draft->rules.phase == PHASE_ENTERING, draft);
}

static void describe_compiled(struct jvm_site_reader *sites, const struct jvm_blob *blob, uint64_t pc,
                              struct draft *draft)
{
	uint32_t scope_offset = 0;

	if (!draft->is_interrupted) {
		struct jvm_pc_desc desc = jvm_pc_desc_from(sites->reader, sites->layout, blob, pc);

		if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]) {
			draft->kind = SITE_IS_DEOPTIMIZED;
			return;
		}
		/* Calls that cannot stop for a collection are not described. */
		if (desc.address == pc)
			scope_offset = desc.scope_offset;
		else if (!jvm_follows_call(sites->reader, pc))
			return;
		else if (pc <= blob->frame_complete)
			draft->rules.phase = PHASE_ENTERING;
	}
	if (!scope_offset && draft->rules.phase == PHASE_BODY)
		scope_offset = jvm_scope_ahead(sites->reader, sites->layout, blob, pc);
	draft->kind = SITE_IS_COMPILED;
	name_compiled(sites, blob, scope_offset, draft);
}

static void describe_stub(struct jvm_site_reader *sites, const struct jvm_blob *blob, uint64_t pc,
                          struct draft *draft)
{
	if (draft->is_interrupted || jvm_follows_call(sites->reader, pc))
		draft->kind = SITE_IS_STUB;
	else if (blob->kind == BLOB_CONTINUATION_STUBS)
		draft->kind = SITE_IS_RETURN_BARRIER;
	snprintf(draft->stub_name, sizeof(draft->stub_name), "JVM %s",
	         pc == sites->layout->call_stub_return ? "call_stub" : blob->name);
	draft->lines[draft->line_count++] = (struct runtime_line){ draft->stub_name, "" };
}

static struct jvm_site *assemble(const struct draft *draft)
{
	size_t bytes = sizeof(struct jvm_site) + draft->line_count * sizeof(struct runtime_line);

	for (size_t i = 0; i < draft->line_count; i++)
		bytes += strlen(draft->lines[i].name) + strlen(draft->lines[i].file) + 2;

	struct jvm_site *site = malloc(bytes);
	if (!site)
		return NULL;
	*site = (struct jvm_site){ bytes, draft->kind, draft->is_interrupted, draft->rules,
		                   draft->line_count };

	char *text = (char *)(site->lines + site->line_count);
	for (size_t i = 0; i < draft->line_count; i++) {
		site->lines[i] = draft->lines[i];
		site->lines[i].name = text;
		site->lines[i].file = text = stpcpy(text, draft->lines[i].name) + 1;
		text = stpcpy(text, draft->lines[i].file) + 1;
	}
	return site;
}

struct jvm_site *jvm_site_read(struct jvm_site_reader *sites, const struct jvm_blob *blob, uint64_t key)
{
	uint64_t pc = jvm_site_key_pc(key);
	struct draft draft = { SITE_IS_NO_RETURN, key == jvm_site_key(pc, true) };

	jvm_memo_trim(sites->memo);
	if (draft.is_interrupted)
		jvm_rules_for_interruption(sites->reader, sites->layout, blob, pc, &draft.rules);
	else
		jvm_rules_for_return(blob, &draft.rules);
	if (sites->reader->failed)
		return NULL;

	if (blob->kind == BLOB_METHOD)
		describe_compiled(sites, blob, pc, &draft);
	else if (blob->kind == BLOB_INTERPRETER)
		draft.kind = SITE_IS_INTERPRETED;
	else
		describe_stub(sites, blob, pc, &draft);
	return sites->reader->lost ? NULL : assemble(&draft);
}
