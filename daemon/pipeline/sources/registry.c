#include "pipeline/sources/calls/calls.h"
#include "pipeline/sources/go/go.h"
#include "pipeline/sources/heap/heap.h"
#include "pipeline/sources/locks/locks.h"
#include "pipeline/sources/source.h"
#include "pipeline/sources/wall/wall.h"

const struct type_source_kind *const type_source_registry[] = {
	&wall_source, &locks_source, &go_source, &heap_source, &calls_source, NULL,
};
