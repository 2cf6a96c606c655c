import java.time.Instant;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Usage: Orders THREADS COUNT. An operation writes, parses and adds up 2,000 orders. */
public class Orders {
    private static final Pattern SEPARATOR = Pattern.compile(";\\s*");

    static Map<String, Long> totals(Random chance) {
        return Stream.generate(() -> "customer-" + chance.nextInt(300) + "; " + chance.nextInt(10000))
                .limit(2000)
                .map(SEPARATOR::split)
                .collect(Collectors.groupingBy(
                        order -> order[0], TreeMap::new, Collectors.summingLong(order -> Long.parseLong(order[1]))));
    }

    static String now() {
        Instant time = Instant.now();
        return String.format("%d.%09d", time.getEpochSecond(), time.getNano());
    }

    static void serve(long count) {
        Random chance = new Random(1);
        for (long done = 0; done < count; done++) {
            String start = now();
            if (!totals(chance).isEmpty()) {
                System.out.println(start + " " + now());
            }
        }
    }

    public static void main(String[] arguments) {
        IntStream.range(0, Integer.parseInt(arguments[0]))
                .forEach(thread -> new Thread(() -> serve(Long.parseLong(arguments[1]))).start());
    }
}
