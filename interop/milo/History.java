import static org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.Unsigned.ubyte;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.stack.core.StatusCodes;
import org.eclipse.milo.opcua.stack.core.types.builtin.ByteString;
import org.eclipse.milo.opcua.stack.core.types.builtin.DataValue;
import org.eclipse.milo.opcua.stack.core.types.builtin.ExtensionObject;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;
import org.eclipse.milo.opcua.stack.core.types.structured.HistoryData;
import org.eclipse.milo.opcua.stack.core.types.structured.HistoryReadDetails;
import org.eclipse.milo.opcua.stack.core.types.structured.HistoryReadResult;
import org.eclipse.milo.opcua.stack.core.types.structured.HistoryReadValueId;
import org.eclipse.milo.opcua.stack.core.types.structured.ReadRawModifiedDetails;

/** Keeps the values of some variables, which Milo leaves to the application. The service and its encoding are Milo's. */
final class History {
  private static final int PAGE = 7;
  private static final int READ_AND_HISTORY = 1 | 4;

  private final Map<NodeId, List<DataValue>> valuesByNode = new HashMap<>();

  synchronized void keep(UaVariableNode variable) {
    variable.setAccessLevel(ubyte(READ_AND_HISTORY));
    variable.setUserAccessLevel(ubyte(READ_AND_HISTORY));
    valuesByNode.put(variable.getNodeId(), new ArrayList<>(List.of(variable.getValue())));
  }

  synchronized void note(UaVariableNode variable, DataValue value) {
    if (valuesByNode.containsKey(variable.getNodeId())) {
      valuesByNode.get(variable.getNodeId()).add(value);
    }
  }

  synchronized List<HistoryReadResult> read(
      HistoryReadDetails details, List<HistoryReadValueId> nodes, Function<HistoryData, ExtensionObject> encode) {
    return nodes.stream().map(node -> page((ReadRawModifiedDetails) details, node, encode)).toList();
  }

  /** The end of the span is left out. A continuation point is the number of values that have been given. */
  private HistoryReadResult page(
      ReadRawModifiedDetails details, HistoryReadValueId node, Function<HistoryData, ExtensionObject> encode) {
    if (!valuesByNode.containsKey(node.getNodeId())) {
      var refusal = new StatusCode(StatusCodes.Bad_HistoryOperationUnsupported);
      return new HistoryReadResult(refusal, ByteString.NULL_VALUE, null);
    }
    List<DataValue> found = valuesByNode.get(node.getNodeId()).stream()
        .filter(value -> value.getSourceTime().getUtcTime() >= details.getStartTime().getUtcTime())
        .filter(value -> value.getSourceTime().getUtcTime() < details.getEndTime().getUtcTime())
        .toList();
    byte[] point = node.getContinuationPoint().bytesOrEmpty();
    int first = point.length == 0 ? 0 : ByteBuffer.wrap(point).getInt();
    int count = details.getNumValuesPerNode().intValue();
    int end = Math.min(found.size(), first + (count == 0 ? PAGE : Math.min(count, PAGE)));
    var next = end < found.size() ? ByteString.of(ByteBuffer.allocate(4).putInt(end).array()) : ByteString.NULL_VALUE;
    var data = new HistoryData(found.subList(first, end).toArray(DataValue[]::new));
    return new HistoryReadResult(StatusCode.GOOD, next, encode.apply(data));
  }
}
