import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.eclipse.milo.opcua.sdk.server.items.MonitoredDataItem;
import org.eclipse.milo.opcua.sdk.server.nodes.UaNodeContext;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.stack.core.AttributeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.DataValue;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;

/**
 * Reports every change to the items whose sampling interval is 0. Milo leaves that to the application: its own sampler
 * would read in a busy loop, and still miss changes. Filters, queues and publishing stay Milo's.
 */
final class ChangeReporter {
  private final Map<NodeId, Set<MonitoredDataItem>> itemsByNode = new HashMap<>();
  private final UaNodeContext context;

  ChangeReporter(UaNodeContext context) {
    this.context = context;
  }

  /** Returns false for an item that has to be sampled. */
  synchronized boolean add(MonitoredDataItem item) {
    NodeId id = item.getReadValueId().getNodeId();
    boolean ofValue = AttributeId.Value.isEqual(item.getReadValueId().getAttributeId());
    if (item.getSamplingInterval() > 0 || !ofValue) {
      return false;
    }
    itemsByNode.computeIfAbsent(id, unused -> new HashSet<>()).add(item);
    report(item, ((UaVariableNode) context.getNodeManager().getNode(id).orElseThrow()).getValue());
    return true;
  }

  synchronized void remove(MonitoredDataItem item) {
    itemsByNode.getOrDefault(item.getReadValueId().getNodeId(), new HashSet<>()).remove(item);
  }

  synchronized void set(UaVariableNode variable, DataValue value) {
    variable.setValue(value);
    itemsByNode.getOrDefault(variable.getNodeId(), Set.of()).forEach(item -> report(item, value));
  }

  private static void report(MonitoredDataItem item, DataValue value) {
    if (item.isSamplingEnabled()) {
      item.setValue(value);
    }
  }
}
