/* The runtimes whose generated code everprof knows only on x86-64. Here they are recognised, to say so. */
#include "base/log.h"
#include "runtime/runtime.h"

static int decline_hotspot(struct runtime_instance *instance)
{
	log_warning_once("Java frames are not named on arm64, unless the JVM writes a perf map");
	return -ENOTSUP;
}

static int decline_v8(struct runtime_instance *instance)
{
	log_warning_once("JavaScript frames are not named on arm64, unless Node runs with --perf-basic-prof");
	return -ENOTSUP;
}

const struct runtime hotspot_runtime = {
	.library = "libjvm.so",
	.marker = "gHotSpotVMStructs",
	.instance_bytes = sizeof(struct runtime_instance),
	.begin = decline_hotspot,
};

const struct runtime v8_runtime = {
	.library = "libnode",
	.marker = "v8dbg_HeapObjectTag",
	.instance_bytes = sizeof(struct runtime_instance),
	.begin = decline_v8,
};
