import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Threads that wait for good: for three kinds of lock, and for work. Prints a line once they all do. */
public class Waiting {
    static final Object monitor = new Object();
    static final Lock lock = new ReentrantLock();
    static final ReentrantReadWriteLock shared = new ReentrantReadWriteLock();

    static void enterMonitor() {
        synchronized (monitor) {}
    }

    static void takeLock() {
        lock.lock();
    }

    static void takeReadLock() {
        shared.readLock().lock();
    }

    static void awaitWork() {
        try {
            new LinkedBlockingQueue<Object>().take();
        } catch (InterruptedException e) {
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Runnable[] jobs = {Waiting::enterMonitor, Waiting::takeLock, Waiting::takeReadLock, Waiting::awaitWork};

        lock.lock();
        shared.writeLock().lock();
        synchronized (monitor) {
            for (Runnable job : jobs) {
                Thread thread = new Thread(job);
                thread.start();
                while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
            }
            System.out.println("ready");
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
