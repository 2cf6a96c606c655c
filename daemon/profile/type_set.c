#include "profile/type_set.h"

#include "base/arith.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

/* In the order of the bits. */
static const char *const type_names[] = { "cpu" };

static int find_type(const char *name, size_t length, struct error *err)
{
	scoped_value(buffer_done) struct buffer known = { 0 };

	for (size_t i = 0; i < COUNT_OF(type_names); i++) {
		if (strlen(type_names[i]) == length && strncmp(type_names[i], name, length) == 0)
			return 1 << i;
		buffer_printf(&known, "%s, ", type_names[i]);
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
