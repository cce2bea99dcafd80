import static org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.Unsigned.ubyte;
import static org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.Unsigned.uint;

import com.google.gson.JsonObject;
import java.util.Map;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.sdk.server.subscriptions.Subscription;
import org.eclipse.milo.opcua.stack.core.types.builtin.DataValue;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;
import org.eclipse.milo.opcua.stack.core.types.builtin.Variant;

/** The commands that look at sessions and subscriptions, end them, and change a variable. */
final class Controls {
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
    commands.query("subscription", controls::describeSubscription);
    commands.action("deleteSubscription", controls::deleteSubscription);
    commands.action("closeSessionOf", controls::closeSessionOf);
    commands.action("writeFloat", controls::writeFloat);
    commands.action("setServiceLevel", controls::setServiceLevel);
  }

  /** Null if the server no longer has it. */
  private Map<String, Object> describeSubscription(JsonObject request) {
    Subscription subscription = subscription(request);
    if (subscription == null) {
      return null;
    }
    var diagnostics = subscription.getSubscriptionDiagnostics();
    return Map.of(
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

  private void writeFloat(JsonObject request) {
    space.set(space.find(request.get("path").getAsString()), request.get("value").getAsFloat(), StatusCode.GOOD);
  }

  private void setServiceLevel(JsonObject request) {
    var level = (UaVariableNode) server.getAddressSpaceManager().getManagedNode(new NodeId(0, 2267)).orElseThrow();
    level.setValue(new DataValue(new Variant(ubyte(request.get("level").getAsInt()))));
  }

  private Subscription subscription(JsonObject request) {
    return server.getSubscriptions().get(uint(request.get("subscriptionId").getAsLong()));
  }
}
