import java.util.Arrays;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** PoolBench CAPACITY (PRODUCERS | busy | idle): the work of pool_bench.cc, on the JDK's pool. */
public final class PoolBench {
  private static final int WORKERS = 2;
  private static final int TASKS = 4_000_000;
  private static final int WARM_UP_ROUNDS = 2;

  private static double tasksPerSecond(ThreadPoolExecutor pool, int producers) throws InterruptedException {
    long goal = pool.getCompletedTaskCount() + TASKS;
    long start = System.nanoTime();
    Thread[] threads = new Thread[producers];
    for (int p = 0; p < producers; p++) {
      threads[p] = new Thread(() -> {
        for (int i = 0; i < TASKS / producers; i++) pool.execute(() -> {});
      });
      threads[p].start();
    }
    for (Thread thread : threads) thread.join();
    while (pool.getCompletedTaskCount() < goal) Thread.yield();
    return TASKS * 1e9 / (System.nanoTime() - start);
  }

  private static double medianStart(ThreadPoolExecutor pool, boolean idle) throws InterruptedException {
    long[] delays = new long[idle ? 300 : 20_000];
    for (int i = 0; i < delays.length; i++) {
      if (idle) Thread.sleep(2);
      AtomicLong started = new AtomicLong();
      long submitted = System.nanoTime();
      pool.execute(() -> started.set(System.nanoTime()));
      while (started.get() == 0) Thread.yield();
      delays[i] = started.get() - submitted;
    }
    Arrays.sort(delays);
    return delays[delays.length / 2] / 1e9;
  }

  public static void main(String[] args) throws InterruptedException {
    ThreadPoolExecutor pool = new ThreadPoolExecutor(WORKERS, WORKERS, 1, TimeUnit.MINUTES,
        new ArrayBlockingQueue<>(Integer.parseInt(args[0])),
        (task, full) -> {
          do Thread.yield(); while (!full.getQueue().offer(task));
        });
    boolean isLatency = args[1].equals("busy") || args[1].equals("idle");
    double figure = 0;
    for (int round = 0; round <= WARM_UP_ROUNDS; round++) {
      figure = isLatency
          ? medianStart(pool, round == WARM_UP_ROUNDS && args[1].equals("idle"))
          : tasksPerSecond(pool, Integer.parseInt(args[1]));
    }
    System.out.println(figure);
    pool.shutdown();
  }
}
