package com.example;

/** Calls C, which burns time and calls back. */
public final class Native {
    private static native void down();

    private static void up() {
        Shares.half();
    }

    public static void main(String[] arguments) {
        System.load(arguments[1]);
        for (Budget budget = new Budget(Double.parseDouble(arguments[0])); budget.lasts();) {
            down();
        }
    }
}
