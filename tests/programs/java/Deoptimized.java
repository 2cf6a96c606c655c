package com.example;

/** Loads a class that voids a compiled method while it is on the stack, and goes on working below it. */
public final class Deoptimized {
    static class Only {
        int value() {
            return 1;
        }
    }

    static final class Second extends Only {
        @Override
        int value() {
            return 2;
        }
    }

    private static void below(double seconds) throws Exception {
        if (seconds > 0) {
            Class.forName("com.example.Deoptimized$Second");
            Shares.outer(seconds);
        }
    }

    private static int voided(Only only, double seconds) throws Exception {
        below(seconds); // voided
        return only.value();
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 50_000; i++) {
            voided(new Only(), 0);
        }
        voided(new Only(), Double.parseDouble(arguments[0]));
    }
}
