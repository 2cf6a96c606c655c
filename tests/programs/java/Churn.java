package com.example;

import java.nio.charset.StandardCharsets;

/**
 * Loads, runs and unloads copies of one class under ever new names, so that the same addresses hold other
 * methods and other code. The thread bears the number of the copy that it runs.
 */
public final class Churn {
    public static final class Copy00000 implements Runnable {
        private static volatile long sink = 1;

        private static long inner(long value) {
            for (long i = 0; i < 300; i++) {
                value = value * 31 + (value >>> 7);
            }
            return value;
        }

        @Override
        public void run() {
            for (int i = 0; i < 30_000; i++) {
                sink = inner(sink);
            }
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    /** Some copies are gone before a profiler can look at them, and others last. */
    private static void run(byte[] bytes, double seconds) throws Exception {
        Runnable copy = (Runnable) new Loader().define(bytes).getConstructor().newInstance();

        copy.run();
        for (Budget budget = new Budget(seconds); seconds > 0 && budget.lasts();) {
            copy.run();
        }
    }

    private static void churn(double seconds) throws Exception {
        byte[] bytes = Churn.class.getResourceAsStream("Churn$Copy00000.class").readAllBytes();
        String pattern = new String(bytes, StandardCharsets.ISO_8859_1);
        Budget budget = new Budget(seconds);

        for (int number = 10_000; budget.lasts(); number++) {
            String name = "Copy".concat(Integer.toString(number));
            Thread.currentThread().setName(name);
            bytes = pattern.replace("Copy00000", name).getBytes(StandardCharsets.ISO_8859_1);
            run(bytes, number % 3 == 0 ? 0.1 : 0);
            System.gc();
        }
    }

    public static void main(String[] arguments) {
        new Thread(() -> {
            try {
                churn(Double.parseDouble(arguments[0]));
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }).start();
    }
}
