/*
 * An agent that falsifies what its JVM says of itself, which the JVM never reads. Its option names a field:
 * a static one becomes 99, and any other is said to lie a word further on.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct entry {
	const char *owner, *name, *type;
	int32_t is_static;
	uint64_t offset;
	int32_t *address;
};

int Agent_OnLoad(void *jvm, char *field, void *reserved)
{
	struct entry *entry = *(struct entry **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
	char name[256];

	for (; entry->owner; entry++) {
		snprintf(name, sizeof(name), "%s::%s", entry->owner, entry->name);
		if (strcmp(name, field) != 0)
			continue;
		if (entry->is_static)
			*entry->address = 99;
		else
			entry->offset += sizeof(uint64_t);
		return 0;
	}
	return 1;
}
