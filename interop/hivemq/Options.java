import java.util.List;
import java.util.Map;

/** The broker's options. The limits have HiveMQ's own defaults, but for the queue's. */
final class Options {
  int port;
  /** For HiveMQ's configuration and data. */
  String folder;
  /** Keeps sessions and retained messages through a clean restart. */
  boolean persistent = false;

  /** Passwords by name. If there are any, anonymous clients are shut out. */
  volatile Map<String, String> users = Map.of();
  /** Topic filters on which nobody may publish. */
  volatile List<String> denied = List.of();

  int maxPacketSize = 268_435_460;
  int maxQos = 2;
  boolean retainAvailable = true;
  int receiveMaximum = 10;
  /** In seconds. */
  int maxKeepAlive = 65_535;
  /** For each subscriber. HiveMQ's 1,000 would cost a test's subscriber the end of a backlog. */
  int maxQueuedMessages = 1_000_000;
}
