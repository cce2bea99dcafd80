import java.util.ArrayList;
import java.util.List;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.api.DataItem;
import org.eclipse.milo.opcua.sdk.server.api.ManagedNamespaceWithLifecycle;
import org.eclipse.milo.opcua.sdk.server.api.MonitoredItem;
import org.eclipse.milo.opcua.sdk.server.items.MonitoredDataItem;
import org.eclipse.milo.opcua.sdk.server.nodes.UaNodeContext;
import org.eclipse.milo.opcua.sdk.server.util.SubscriptionModel;
import org.eclipse.milo.opcua.stack.core.types.builtin.ExtensionObject;
import org.eclipse.milo.opcua.stack.core.types.enumerated.TimestampsToReturn;
import org.eclipse.milo.opcua.stack.core.types.structured.HistoryReadDetails;
import org.eclipse.milo.opcua.stack.core.types.structured.HistoryReadValueId;

/** Our namespace, which hands each monitored item either to the reporter or to Milo's sampler. */
final class Namespace extends ManagedNamespaceWithLifecycle {
  final ChangeReporter reporter = new ChangeReporter(context());
  final History history = new History();
  private final SubscriptionModel sampler;

  Namespace(OpcUaServer server) {
    super(server, Space.URI);
    sampler = new SubscriptionModel(server, this);
    getLifecycleManager().addLifecycle(sampler);
  }

  UaNodeContext context() {
    return getNodeContext();
  }

  @Override
  public void historyRead(
      HistoryReadContext context, HistoryReadDetails details, TimestampsToReturn times, List<HistoryReadValueId> nodes) {
    var encoding = getServer().getSerializationContext();
    context.success(history.read(details, nodes, data -> ExtensionObject.encode(encoding, data)));
  }

  @Override
  public void onDataItemsCreated(List<DataItem> items) {
    var sampled = new ArrayList<>(items);
    sampled.removeIf(item -> reporter.add((MonitoredDataItem) item));
    sampler.onDataItemsCreated(sampled);
  }

  @Override
  public void onDataItemsModified(List<DataItem> items) {
    onDataItemsDeleted(items);
    onDataItemsCreated(items);
  }

  @Override
  public void onDataItemsDeleted(List<DataItem> items) {
    items.forEach(item -> reporter.remove((MonitoredDataItem) item));
    sampler.onDataItemsDeleted(items);
  }

  @Override
  public void onMonitoringModeChanged(List<MonitoredItem> items) {
    onDataItemsModified(items.stream().filter(DataItem.class::isInstance).map(DataItem.class::cast).toList());
  }
}
