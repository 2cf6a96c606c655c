package com.example;

/** Runs javac with these arguments over and over, as a long-lived JVM with much code and deep stacks. */
public final class Compiling {
    public static void main(String[] arguments) {
        while (javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0) {
            System.out.println("compiled");
        }
    }
}
