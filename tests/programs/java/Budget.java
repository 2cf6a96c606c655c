package com.example;

import java.nio.file.Files;
import java.nio.file.Path;

/** An amount of the thread's CPU time, so that a test gets its samples on a busy machine too. */
final class Budget {
    private static final long LOOK_PERIOD_NS = 100_000_000;

    private final long endNs;
    private long nextLookNs = System.nanoTime();

    Budget(double seconds) {
        endNs = usedNs() + (long) (seconds * 1e9);
    }

    private static long usedNs() {
        try {
            return Long.parseLong(Files.readString(Path.of("/proc/thread-self/schedstat")).split(" ")[0]);
        } catch (java.io.IOException e) {
            throw new IllegalStateException(e);
        }
    }

    boolean lasts() {
        if (System.nanoTime() - nextLookNs < 0) {
            return true;
        }
        nextLookNs = System.nanoTime() + LOOK_PERIOD_NS;
        return usedNs() < endNs;
    }
}
