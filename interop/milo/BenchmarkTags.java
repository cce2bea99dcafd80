import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.stack.core.Identifiers;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;

/** The benchmark's tags, with the values of benchmarks/node_tags.js and the commands that benchmarks/servers.py lists. */
final class BenchmarkTags {
  private static final NodeId[] TYPES = {
    Identifiers.Float, Identifiers.Float, Identifiers.Double, Identifiers.Int32, Identifiers.Boolean
  };

  private final OpcUaServer server;
  private final Space space;
  private final List<UaVariableNode> tags = new ArrayList<>();
  private boolean flowing = false;
  private int step = 0;
  private long changes = 0;

  private BenchmarkTags(OpcUaServer server, Space space, int count) {
    this.server = server;
    this.space = space;
    for (int index = 0; index < count; index++) {
      tags.add(space.addVariable("Line4.Tag%06d".formatted(index), TYPES[index % 5], value(index)));
    }
  }

  static void add(Options options, OpcUaServer server, Space space, Commands commands) {
    if (options.benchmarkTags == 0) {
      return;
    }
    var tags = new BenchmarkTags(server, space, options.benchmarkTags);
    commands.action("reset", request -> tags.reset());
    commands.action("flow", request -> tags.setFlowing(true));
    commands.action("hold", request -> tags.setFlowing(false));
    commands.query("owed", request -> tags.owed());
    Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(tags::change, 1, 1, TimeUnit.SECONDS);
  }

  private synchronized void reset() {
    var sessions = server.getSessionManager();
    sessions.getAllSessions().forEach(session -> sessions.killSession(session.getSessionId(), true));
    flowing = false;
    changes = 0;
  }

  private synchronized void setFlowing(boolean flowing) {
    this.flowing = flowing;
  }

  private synchronized long owed() {
    return tags.size() + changes;
  }

  private synchronized void change() {
    if (!flowing) {
      return;
    }
    step++;
    for (int index = 0; index < tags.size(); index++) {
      space.set(tags.get(index), value(index), StatusCode.GOOD);
    }
    changes += tags.size();
  }

  private Object value(int index) {
    double wave = 100 + 80 * Math.sin(index + 0.7 * step);
    return switch (index % 5) {
      case 2 -> wave;
      case 3 -> 37 * index + step;
      case 4 -> step % 2 == 1;
      default -> (float) wave;
    };
  }
}
