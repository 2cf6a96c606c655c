#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct error *err, const char *cause)
{
	size_t used = strlen(err->message);

	snprintf(err->message + used, sizeof(err->message) - used, ": %s", cause);
}

void error_write(struct error *err, int code, const char *format, ...)
{
	char description[128];
	va_list arguments;

	if (!err)
		return;
	va_start(arguments, format);
	vsnprintf(err->message, sizeof(err->message), format, arguments);
	va_end(arguments);
	if (code)
		append_cause(err, strerror_r(-code, description, sizeof(description)));
}

void error_prefix(struct error *err, const char *format, ...)
{
	va_list arguments;

	if (!err)
		return;
	struct error cause = *err;
	va_start(arguments, format);
	vsnprintf(err->message, sizeof(err->message), format, arguments);
	va_end(arguments);
	append_cause(err, cause.message);
}
