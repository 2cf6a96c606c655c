#include "pipeline/sources/locks/lock_names.h"

#include "base/arith.h"
#include "base/text.h"

enum {
	/* Some locks wait on a condition variable or a semaphore, several calls further down. */
	LOCK_FRAMES = 12,
	NAMED_FRAMES = 4,
};

/* Parts of the names of functions that take a lock, and that run none of their caller's code. */
static const char *const lock_functions[] = {
	/* C libraries, and all that builds on them */
	"pthread_mutex_lock",
	"pthread_mutex_timedlock",
	"pthread_mutex_clocklock",
	"pthread_mutex_cond_lock",
	"pthread_rwlock_",
	"lll_lock_wait",
	"__lockfile",
	/* Rust's standard library and parking_lot */
	"::lock_contended",
	"::read_contended",
	"::write_contended",
	"RawMutex::lock_slow",
	"RawRwLock::lock_",
	/* Abseil, tcmalloc, GLib, Qt, OpenMP */
	"Mutex::LockSlow",
	"SpinLock::SlowLock",
	"g_mutex_lock",
	"QBasicMutex::lockInternal",
	"gomp_mutex_lock_slow",
	/* PostgreSQL, CPython's interpreter lock, Java */
	"LWLockAcquire",
	"take_gil",
	"PyEval_RestoreThread", /* these three call take_gil, and have names in a stripped Python */
	"PyEval_AcquireThread",
	"PyGILState_Ensure",
	"ObjectMonitor::enter",
	"concurrent.locks.ReentrantLock",
	"concurrent.locks.ReentrantReadWriteLock",
	"concurrent.locks.StampedLock",
};

static bool takes_lock(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(lock_functions); i++)
		if (strstr(name, lock_functions[i]))
			return true;
	return text_equal(name, "__lock"); /* musl's own */
}

enum wait_kind wait_kind_of(const struct kept_stack *stack)
{
	bool is_named = false, is_pending = false;

	for (size_t i = 0; i < min(stack->count, (size_t)LOCK_FRAMES); i++) {
		const struct frame *frame = stack->frames[i].frame;

		for (size_t line = 0; line < frame->line_count; line++)
			if (takes_lock(frame->lines[line].name))
				return WAIT_FOR_LOCK;
		is_named |= frame->line_count && i < NAMED_FRAMES;
		is_pending |= !frame->line_count && frame->serial > frame->cache->answered;
	}
	return is_pending ? WAIT_UNDECIDED : is_named ? WAIT_IDLE : WAIT_NAMELESS;
}
