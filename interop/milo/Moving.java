import static org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.Unsigned.uint;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.stack.core.Identifiers;
import org.eclipse.milo.opcua.stack.core.types.builtin.DateTime;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;

/** The values that change: Counter, which rises by one, and Load/0, Load/1 ... in the simulator's mix of types. */
final class Moving {
  private static final NodeId[] LOAD_TYPES = {
    Identifiers.Float, Identifiers.Float, Identifiers.Double, Identifiers.Int32, Identifiers.Boolean
  };

  private final Space space;
  private final PrintStream journal;
  private final UaVariableNode counter;
  private final List<UaVariableNode> loadTags = new ArrayList<>();
  private int count = 0;
  private int loadSteps = 0;

  private Moving(Options options, Space space) throws IOException {
    this.space = space;
    boolean kept = options.journal != null;
    journal = new PrintStream(kept ? new FileOutputStream(options.journal, true) : OutputStream.nullOutputStream());
    counter = space.addVariable("Counter", Identifiers.UInt32, uint(count));
    for (int index = 0; index < options.loadTags; index++) {
      loadTags.add(space.addVariable("Load/" + index, LOAD_TYPES[index % 5], loadValue(index)));
    }
  }

  static void start(Options options, Space space) throws IOException {
    var moving = new Moving(options, space);
    every(options.counterPeriodMs, moving::stepCounter);
    every(options.loadPeriodMs, moving::stepLoad);
  }

  private static void every(double milliseconds, Runnable step) {
    long period = Math.round(milliseconds * 1000);
    Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(step, period, period, TimeUnit.MICROSECONDS);
  }

  private void stepCounter() {
    count++;
    Instant now = Instant.now().truncatedTo(ChronoUnit.MICROS);
    // The journal comes first, so that no client has a value that it lacks.
    journal.print(ChronoUnit.MICROS.between(Instant.EPOCH, now) + " " + count + "\n");
    space.set(counter, uint(count), StatusCode.GOOD, new DateTime(now));
  }

  private void stepLoad() {
    loadSteps++;
    DateTime now = DateTime.now();
    for (int index = 0; index < loadTags.size(); index++) {
      space.set(loadTags.get(index), loadValue(index), StatusCode.GOOD, now);
    }
  }

  private Object loadValue(int index) {
    int number = (index + loadSteps) % 100_000;
    return switch (index % 5) {
      case 2 -> number / 7.0;
      case 3 -> number;
      case 4 -> number % 2 == 1;
      default -> number / 10f;
    };
  }
}
