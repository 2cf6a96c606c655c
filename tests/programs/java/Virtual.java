package com.example;

/** Works in a virtual thread that keeps giving up its carrier. It compiles before release 21 too. */
public final class Virtual {
    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        Shares.half();
        Thread.yield();
        Shares.third();
    }

    public static void main(String[] arguments) throws Exception {
        Runnable work = () -> {
            for (Budget budget = new Budget(Double.parseDouble(arguments[0])); budget.lasts();) {
                descend(10);
            }
        };
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)).join();
    }
}
