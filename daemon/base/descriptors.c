#include "base/descriptors.h"

#include "base/log.h"

static _Thread_local unsigned shortages;

int open_failure(void)
{
	int code = negative_errno();

	if (code != -EMFILE && code != -ENFILE)
		return code;
	shortages++;
	log_warning_once(
		"too many files are open, so some frames will lack names or callers for now; raise %s",
		code == -EMFILE ? "'ulimit -Hn' or LimitNOFILE=" : "fs.file-max");
	errno = -code;
	return code;
}

unsigned descriptor_shortages(void)
{
	return shortages;
}
