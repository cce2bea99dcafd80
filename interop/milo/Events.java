import static org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.Unsigned.ushort;

import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.nodes.UaNode;
import org.eclipse.milo.opcua.stack.core.Identifiers;
import org.eclipse.milo.opcua.stack.core.UaException;
import org.eclipse.milo.opcua.stack.core.types.builtin.ByteString;
import org.eclipse.milo.opcua.stack.core.types.builtin.DateTime;
import org.eclipse.milo.opcua.stack.core.types.builtin.LocalizedText;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;

/** The command that raises numbered events. Milo has no alarms of its own. */
final class Events {
  private final OpcUaServer server;
  private final Space space;

  private Events(OpcUaServer server, Space space) {
    this.server = server;
    this.space = space;
  }

  static void add(OpcUaServer server, Space space, Commands commands) {
    commands.action("raiseEvents", new Events(server, space)::raiseSeveral);
  }

  private void raiseSeveral(JsonObject request) {
    int first = request.get("first").getAsInt();
    try {
      for (int number = first; number < first + request.get("count").getAsInt(); number++) {
        raise(number);
      }
    } catch (UaException error) {
      throw new IllegalStateException(error);
    }
  }

  private void raise(int number) throws UaException {
    var id = new NodeId(space.index, UUID.randomUUID());
    var event = server.getEventFactory().createEvent(id, Identifiers.SystemEventType);
    UaNode source = space.find("Counter");
    event.setEventId(ByteString.of(("event " + number).getBytes(StandardCharsets.UTF_8)));
    event.setEventType(Identifiers.SystemEventType);
    event.setSourceNode(source.getNodeId());
    event.setSourceName(source.getBrowseName().getName());
    event.setTime(DateTime.now());
    event.setReceiveTime(DateTime.now());
    event.setMessage(LocalizedText.english("Box " + number + " is packed"));
    event.setSeverity(ushort(300));
    Stack.fire(server, event);
    event.delete();
  }
}
