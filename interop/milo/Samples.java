import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.UUID;
import org.eclipse.milo.opcua.sdk.server.nodes.UaVariableNode;
import org.eclipse.milo.opcua.stack.core.Identifiers;
import org.eclipse.milo.opcua.stack.core.StatusCodes;
import org.eclipse.milo.opcua.stack.core.types.builtin.ByteString;
import org.eclipse.milo.opcua.stack.core.types.builtin.DateTime;
import org.eclipse.milo.opcua.stack.core.types.builtin.LocalizedText;
import org.eclipse.milo.opcua.stack.core.types.builtin.NodeId;
import org.eclipse.milo.opcua.stack.core.types.builtin.QualifiedName;
import org.eclipse.milo.opcua.stack.core.types.builtin.StatusCode;
import org.eclipse.milo.opcua.stack.core.types.builtin.Variant;
import org.eclipse.milo.opcua.stack.core.types.builtin.XmlElement;
import org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.UByte;
import org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.UInteger;
import org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.ULong;
import org.eclipse.milo.opcua.stack.core.types.builtin.unsigned.UShort;
import org.eclipse.milo.opcua.stack.core.types.enumerated.ServerState;
import org.eclipse.milo.opcua.stack.core.types.structured.EUInformation;
import org.eclipse.milo.opcua.stack.core.types.structured.Range;

/** Constants: the simulator's Types and Status folders, its four kinds of id, and an analog value. */
final class Samples {
  private final Space space;

  private Samples(Space space) {
    this.space = space;
  }

  static void add(Space space) {
    var samples = new Samples(space);
    samples.addConveyor();
    samples.addScalars();
    samples.addArrays();
    samples.addStatuses();
    samples.addTemperature();
  }

  private void addConveyor() {
    var guid = UUID.fromString("6f1c2a9e-4b7d-4e0a-9c35-8d2f5b7a1e40");
    var opaque = ByteString.of("load".getBytes(StandardCharsets.US_ASCII));
    space.addVariable("Conveyor/Speed", new NodeId(space.index, 1001), Identifiers.Double, 0.8);
    space.addVariable("Conveyor/Running", new NodeId(space.index, guid), Identifiers.Boolean, true);
    space.addVariable("Conveyor/Load", new NodeId(space.index, opaque), Identifiers.Int16, (short) 14);
  }

  /** Milo puts no DiagnosticInfo in a Variant, and sends a null of any type as an empty Variant. */
  private void addScalars() {
    scalar("Boolean", Identifiers.Boolean, true);
    scalar("SByte", Identifiers.SByte, Byte.MIN_VALUE);
    scalar("Byte", Identifiers.Byte, UByte.MAX);
    scalar("Int16", Identifiers.Int16, Short.MIN_VALUE);
    scalar("UInt16", Identifiers.UInt16, UShort.MAX);
    scalar("Int32", Identifiers.Int32, Integer.MIN_VALUE);
    scalar("UInt32", Identifiers.UInt32, UInteger.MAX);
    scalar("Int64", Identifiers.Int64, Long.MIN_VALUE);
    scalar("UInt64", Identifiers.UInt64, ULong.MAX);
    scalar("Float", Identifiers.Float, 69.8f);
    scalar("Double", Identifiers.Double, 0.1 + 0.2);
    scalar("String", Identifiers.String, "Größe 温度");
    scalar("DateTime", Identifiers.DateTime, new DateTime(Instant.parse("2026-10-12T08:31:04.123Z")));
    scalar("Guid", Identifiers.Guid, UUID.fromString("72962b91-fa75-4ae6-8d28-b404dc7daf63"));
    scalar("ByteString", Identifiers.ByteString, ByteString.of(new byte[] {0, 1, (byte) 0xfe, (byte) 0xff}));
    scalar("XmlElement", Identifiers.XmlElement, new XmlElement("<part>7</part>"));
    scalar("NodeId", Identifiers.NodeId, new NodeId(2, "Counter"));
    scalar("ExpandedNodeId", Identifiers.ExpandedNodeId, new NodeId(2, 42).expanded());
    scalar("StatusCode", Identifiers.StatusCode, new StatusCode(StatusCodes.Bad_OutOfRange));
    scalar("QualifiedName", Identifiers.QualifiedName, new QualifiedName(2, "Pose"));
    scalar("LocalizedText", Identifiers.LocalizedText, new LocalizedText("de", "Bereit"));
    scalar("Enumeration", Identifiers.ServerState, ServerState.Failed);
    scalar("Range", Identifiers.Range, new Range(0.0, 100.0));
    scalar("Empty", Identifiers.BaseDataType, null);
    scalar("NullString", Identifiers.String, null);
    scalar("NullByteString", Identifiers.ByteString, ByteString.NULL_VALUE);
    scalar("NaN", Identifiers.Double, Double.NaN);
    scalar("Infinity", Identifiers.Float, Float.POSITIVE_INFINITY);
  }

  private void addArrays() {
    array("NullArray", Identifiers.Int32, null);
    array("EmptyArray", Identifiers.Int32, new Integer[0]);
    array("Int32Array", Identifiers.Int32, new Integer[] {1, -2, 3});
    array("FloatArray", Identifiers.Float, new Float[] {69.8f, 0.1f});
    array("StringArray", Identifiers.String, new String[] {"a", "b"});
    array("ArrayWithNaN", Identifiers.Double, new Double[] {1.5, Double.NaN});
    array("VariantArray", Identifiers.BaseDataType, new Variant[] {new Variant(1), new Variant("two")});
    Object matrix = Stack.matrix(new Integer[][] {{1, 2, 3}, {4, 5, 6}});
    space.addVariable("Types/Matrix", Identifiers.Int32, matrix).setValueRank(2);
  }

  private void addStatuses() {
    status("Bad", StatusCodes.Bad_SensorFailure);
    status("Uncertain", StatusCodes.Uncertain_LastUsableValue);
    status("GoodOverride", StatusCodes.Good_LocalOverride);
  }

  private void addTemperature() {
    UaVariableNode temperature = space.addAnalogItem("Press/Temp", Identifiers.Float, 70f);
    String units = "http://www.opcfoundation.org/UA/units/un/cefact";
    var celsius = new EUInformation(units, 4408652, LocalizedText.english("°C"), LocalizedText.NULL_VALUE);
    space.addProperty(temperature, "EURange", Identifiers.Range, new Range(0.0, 200.0));
    space.addProperty(temperature, "EngineeringUnits", Identifiers.EUInformation, celsius);
  }

  private void scalar(String name, NodeId dataType, Object value) {
    space.addVariable("Types/" + name, dataType, value);
  }

  private void array(String name, NodeId dataType, Object[] values) {
    space.addVariable("Types/" + name, dataType, values).setValueRank(1);
  }

  private void status(String name, long code) {
    space.set(space.addVariable("Status/" + name, Identifiers.Double, 1.5), 1.5, new StatusCode(code));
  }
}
