package com.example;

/** Spends its time 50/30/20 below a known chain of calls. Tests find the lines by their comments. */
public final class Shares {
    private static volatile long sink = 1;

    static long mix(long value, long rounds) {
        for (long i = 0; i < rounds; i++) { // loop
            value = value * 6364136223846793005L + (value >>> 17); // body
        }
        return value;
    }

    static void half() {
        sink = mix(sink, 50_000); // half
    }

    static void third() {
        sink = mix(sink, 30_000); // third
    }

    static void fifth() {
        sink = mix(sink, 20_000); // fifth
    }

    static void middle() {
        half(); // calls half
        third(); // calls third
        fifth(); // calls fifth
    }

    static void outer(double seconds) {
        for (Budget budget = new Budget(seconds); budget.lasts();) {
            middle(); // outer
        }
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        outer(Double.parseDouble(arguments[0])); // main
    }
}
