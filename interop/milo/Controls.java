import static org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.Unsigned.uint;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.util.Map;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.subscriptions.Subscription;
import org.eclipse.milo.opcua.stack.core.Identifiers;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;

/** The commands that look at sessions and subscriptions, end them, and edit variables. */
final class Controls {
  /** The types that `addVariable` and `write` know, by their Java classes. */
  private static final Map<NodeId, Class<?>> CLASSES = Map.of(
      Identifiers.Boolean, Boolean.class,
      Identifiers.Int32, Integer.class,
      Identifiers.Float, Float.class,
      Identifiers.Double, Double.class,
      Identifiers.String, String.class);

  private final OpcUaServer server;
  private final Space space;

  private Controls(OpcUaServer server, Space space) {
    this.server = server;
    this.space = space;
  }

  static void add(OpcUaServer server, Space space, Commands commands) {
    var controls = new Controls(server, space);
    commands.query("sessionCount", request -> server.getSessionManager().getAllSessions().size());
    commands.query("subscriptionCount", request -> server.getSubscriptions().size());
    commands.query("monitoredItemCount", request -> controls.countItems());
    commands.query("subscription", controls::describeSubscription);
    commands.action("deleteSubscription", controls::deleteSubscription);
    commands.action("closeSessionOf", controls::closeSessionOf);
    commands.action("addVariable", controls::addVariable);
    commands.action("removeVariable", request -> space.find(request.get("path").getAsString()).delete());
    commands.action("write", controls::write);
  }

  private int countItems() {
    return server.getSubscriptions().values().stream().mapToInt(each -> each.getMonitoredItems().size()).sum();
  }

  private Map<String, Object> describeSubscription(JsonObject request) {
    Subscription subscription = subscription(request);
    var diagnostics = subscription.getSubscriptionDiagnostics();
    return Map.of(
        "session", subscription.getSession().getSessionId().toParseableString(),
        "keepAliveCount", subscription.getMaxKeepAliveCount(),
        "transfers", diagnostics.getTransferRequestCount().sum(),
        "republished", diagnostics.getRepublishMessageCount().sum());
  }

  /** The client is not told. */
  private void deleteSubscription(JsonObject request) {
    Subscription subscription = subscription(request);
    subscription.getSubscriptionManager().removeSubscription(subscription.getId());
    server.getSubscriptions().remove(subscription.getId());
    subscription.deleteSubscription();
  }

  /** The subscription stays, and waits for a TransferSubscriptions. */
  private void closeSessionOf(JsonObject request) {
    server.getSessionManager().killSession(subscription(request).getSession().getSessionId(), false);
  }

  private void addVariable(JsonObject request) {
    String name = request.has("type") ? request.get("type").getAsString() : "Double";
    NodeId type = CLASSES.keySet().stream()
        .filter(id -> server.getAddressSpaceManager().getManagedNode(id).get().getBrowseName().getName().equals(name))
        .findAny()
        .orElseThrow();
    space.addVariable(request.get("path").getAsString(), type, value(request, type));
  }

  /** `status` is a code's number. */
  private void write(JsonObject request) {
    var variable = space.find(request.get("path").getAsString());
    var status = request.has("status") ? new StatusCode(request.get("status").getAsLong()) : StatusCode.GOOD;
    space.set(variable, value(request, variable.getDataType()), status);
  }

  private static Object value(JsonObject request, NodeId type) {
    return new Gson().fromJson(request.get("value"), CLASSES.get(type));
  }

  private Subscription subscription(JsonObject request) {
    return server.getSubscriptions().get(uint(request.get("subscriptionId").getAsLong()));
  }
}
