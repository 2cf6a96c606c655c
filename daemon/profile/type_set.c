#include "profile/type_set.h"

#include "base/arith.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

/* In the order of the bits. */
static const struct type_description types[PROFILE_TYPE_COUNT] = {
	{ "cpu", { { "samples", "count" }, { "cpu", "nanoseconds" } }, { "cpu", "nanoseconds" } },
	{ "wall", { { "samples", "count" }, { "wall", "nanoseconds" } }, { "wall", "nanoseconds" } },
	{ "offcpu", { { "samples", "count" }, { "off_cpu", "nanoseconds" } }, { "off_cpu", "nanoseconds" } },
	{ "heap",
	  { { "alloc_objects", "count" },
	    { "alloc_space", "bytes" },
	    { "inuse_objects", "count" },
	    { "inuse_space", "bytes" } },
	  { "space", "bytes" } },
	{ "mutex", { { "contentions", "count" }, { "delay", "nanoseconds" } }, { "contentions", "count" } },
	{ "block", { { "contentions", "count" }, { "delay", "nanoseconds" } }, { "contentions", "count" } },
	{ "goroutine", { { "goroutine", "count" } }, { "goroutine", "count" } },
	{ "calls", { { "calls", "count" } }, { "calls", "count" } },
};

const struct type_description *type_describe(enum profile_type type)
{
	return &types[type_index(type)];
}

static int find_type(const char *name, size_t length, struct error *err)
{
	scoped_value(buffer_done) struct buffer known = { 0 };

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		if (strlen(types[i].name) == length && strncmp(types[i].name, name, length) == 0)
			return 1 << i;
		buffer_printf(&known, "%s, ", types[i].name);
	}
	return error_set(err, -EINVAL, "'%.*s' is not a type that can be profiled; use %sor none",
	                 (int)length, name, buffer_text(&known));
}

int type_set_parse(const char *text, unsigned *ret, struct error *err)
{
	unsigned set = 0;

	for (const char *name = text; !text_equal(text, "none"); name++) {
		name += strspn(name, " ");

		size_t length = strcspn(name, ", ");
		int type = find_type(name, length, err);
		if (type < 0)
			return type;
		set |= type;
		name += length;
		if (!*name)
			break;
	}
	*ret = set;
	return 0;
}
