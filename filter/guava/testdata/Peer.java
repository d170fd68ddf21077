import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnels;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;

/**
 * The real Guava's side of java_test.go. Arguments come in threes: a path, a capacity and a rate.
 * It saves a filter of its own as PATH.java. Then it loads PATH, and writes to PATH.answers a 0 or
 * a 1 for each of twice as many items as the capacity.
 */
public class Peer {
  static String item(int i) {
    return "\u00e9".repeat(i % 20) + i;
  }

  public static void main(String[] args) throws IOException {
    var funnel = Funnels.stringFunnel(StandardCharsets.UTF_8);
    for (int a = 0; a < args.length; a += 3) {
      String path = args[a];
      int capacity = Integer.parseInt(args[a + 1]);

      var own = BloomFilter.create(funnel, capacity, Double.parseDouble(args[a + 2]));
      for (int i = 0; i < capacity; i++) {
        own.put(item(i));
      }
      var saved = new ByteArrayOutputStream();
      own.writeTo(saved);
      Files.write(Path.of(path + ".java"), saved.toByteArray());

      var loaded = BloomFilter.readFrom(new ByteArrayInputStream(Files.readAllBytes(Path.of(path))), funnel);
      var answers = new StringBuilder();
      for (int i = 0; i < 2 * capacity; i++) {
        answers.append(loaded.mightContain(item(i)) ? '1' : '0');
      }
      Files.writeString(Path.of(path + ".answers"), answers);
    }
  }
}
