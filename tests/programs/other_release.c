/* Preloaded, it has uname() tell the release in KERNEL_RELEASE and the version in KERNEL_VERSION. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *names)
{
	int result = syscall(SYS_uname, names);

	snprintf(names->release, sizeof(names->release), "%s", getenv("KERNEL_RELEASE"));
	snprintf(names->version, sizeof(names->version), "%s", getenv("KERNEL_VERSION"));
	return result;
}
