import org.eclipse.milo.opcua.sdk.core.AccessLevel;
import org.eclipse.milo.opcua.sdk.core.Reference;
import org.eclipse.milo.opcua.sdk.server.nodes.UaFolderNode;
import org.eclipse.milo.opcua.sdk.server.nodes.UaNode;
import org.eclipse.milo.opcua.sdk.server.nodes.UaNodeContext;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.stack.core.Identifiers;
import org.eclipse.milo.opcua.stack.core.types.builtin.DataValue;
import org.eclipse.milo.opcua.stack.core.types.builtin.DateTime;
import org.eclipse.milo.opcua.stack.core.types.builtin.LocalizedText;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.QualifiedName;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;
import org.eclipse.milo.opcua.stack.core.types.builtin.Variant;

/** Adds, finds and changes nodes. A node's path from Objects is also its id, unless it is given another. */
final class Space {
  static final String URI = "urn:opcua2mqtt:simulator";

  final int index;
  final UaNodeContext context;
  private final ChangeReporter reporter;
  private final History history;

  Space(Namespace namespace) {
    index = namespace.getNamespaceIndex().intValue();
    context = namespace.context();
    reporter = namespace.reporter;
    history = namespace.history;
  }

  UaVariableNode find(String path) {
    return (UaVariableNode) context.getNodeManager().getNode(new NodeId(index, path)).orElseThrow();
  }

  UaVariableNode addVariable(String path, NodeId dataType, Object value) {
    return addVariable(path, new NodeId(index, path), dataType, value);
  }

  UaVariableNode addVariable(String path, NodeId id, NodeId dataType, Object value) {
    var name = new QualifiedName(index, lastPart(path));
    return place(variable(id, name, Identifiers.BaseDataVariableType, dataType, value), path);
  }

  /** The standard wants an EURange among its properties. */
  UaVariableNode addAnalogItem(String path, NodeId dataType, Object value) {
    var name = new QualifiedName(index, lastPart(path));
    return place(variable(new NodeId(index, path), name, Identifiers.AnalogItemType, dataType, value), path);
  }

  /** Adds one of the standard's properties, whose names are in namespace 0. */
  void addProperty(UaNode owner, String name, NodeId dataType, Object value) {
    var id = new NodeId(index, owner.getNodeId().getIdentifier() + "/" + name);
    var property = variable(id, new QualifiedName(0, name), Identifiers.PropertyType, dataType, value);
    attach(property, Identifiers.HasProperty, owner.getNodeId());
  }

  void set(UaVariableNode variable, Object value, StatusCode status) {
    set(variable, value, status, DateTime.now());
  }

  void set(UaVariableNode variable, Object value, StatusCode status, DateTime time) {
    var data = new DataValue(new Variant(value), status, time, time);
    history.note(variable, data);
    reporter.set(variable, data);
  }

  private UaVariableNode variable(NodeId id, QualifiedName name, NodeId definition, NodeId dataType, Object value) {
    UaVariableNode variable = new UaVariableNode.UaVariableNodeBuilder(context)
        .setNodeId(id)
        .setBrowseName(name)
        .setDisplayName(LocalizedText.english(name.getName()))
        .setDataType(dataType)
        .setTypeDefinition(definition)
        .setAccessLevel(AccessLevel.READ_ONLY)
        .setUserAccessLevel(AccessLevel.READ_ONLY)
        .setMinimumSamplingInterval(0.0)
        .build();
    set(variable, value, StatusCode.GOOD);
    return variable;
  }

  private <T extends UaNode> T place(T node, String path) {
    attach(node, Identifiers.Organizes, folder(path.substring(0, Math.max(path.lastIndexOf('/'), 0))));
    return node;
  }

  private void attach(UaNode node, NodeId referenceType, NodeId parent) {
    context.getNodeManager().addNode(node);
    node.addReference(new Reference(node.getNodeId(), referenceType, parent.expanded(), false));
  }

  private NodeId folder(String path) {
    if (path.isEmpty()) {
      return Identifiers.ObjectsFolder;
    }
    var id = new NodeId(index, path);
    if (!context.getNodeManager().containsNode(id)) {
      String name = lastPart(path);
      place(new UaFolderNode(context, id, new QualifiedName(index, name), LocalizedText.english(name)), path);
    }
    return id;
  }

  private static String lastPart(String path) {
    return path.substring(path.lastIndexOf('/') + 1);
  }
}
