// Constants: the simulator's Types and Status folders, its four kinds of id, and a value with a known time.
module.exports = async ({ opcua, addressSpace, namespace, addVariable, place }) => {
  const { StatusCodes, VariantArrayType } = opcua;
  const scalar = (dataType, value) => ({ dataType, value, arrayType: VariantArrayType.Scalar });
  const array = (dataType, value) => ({ dataType, value, arrayType: VariantArrayType.Array });

  // First, before node-opcua hands out numeric ids of its own.
  addVariable("Conveyor/Speed", scalar("Double", 0.8), { nodeId: "i=1001" });
  addVariable("Conveyor/Running", scalar("Boolean", true), { nodeId: "g=6F1C2A9E-4B7D-4E0A-9C35-8D2F5B7A1E40" });
  addVariable("Conveyor/Load", scalar("Int16", 14), {
    nodeId: new opcua.NodeId(opcua.NodeIdType.BYTESTRING, Buffer.from("load"), namespace.index),
  });

  const scalars = {
    Boolean: true,
    SByte: -128,
    Byte: 255,
    Int16: -32768,
    UInt16: 65535,
    Int32: -(2 ** 31),
    UInt32: 2 ** 32 - 1,
    Int64: [0x80000000, 0], // high and low half
    UInt64: [0xffffffff, 0xffffffff],
    Float: 69.8,
    Double: 0.1 + 0.2,
    String: "Größe 温度",
    DateTime: new Date("2026-10-12T08:31:04.123Z"),
    Guid: "72962B91-FA75-4AE6-8D28-B404DC7DAF63",
    ByteString: Buffer.from([0, 1, 0xfe, 0xff]),
    XmlElement: "<part>7</part>",
    NodeId: opcua.coerceNodeId("ns=2;s=Counter"),
    ExpandedNodeId: new opcua.ExpandedNodeId(opcua.NodeIdType.NUMERIC, 42, 2),
    StatusCode: StatusCodes.BadOutOfRange,
    QualifiedName: new opcua.QualifiedName({ name: "Pose", namespaceIndex: 2 }),
    LocalizedText: new opcua.LocalizedText({ text: "Bereit", locale: "de" }),
    DiagnosticInfo: new opcua.DiagnosticInfo({ symbolicId: 1 }),
  };
  for (const [type, value] of Object.entries(scalars)) addVariable(`Types/${type}`, scalar(type, value));

  const others = {
    NullString: scalar("String", null),
    NullByteString: scalar("ByteString", null),
    NullArray: array("Int32", null),
    NaN: scalar("Double", NaN),
    Infinity: scalar("Float", Infinity),
    EmptyArray: array("Int32", []),
    Int32Array: array("Int32", [1, -2, 3]),
    FloatArray: array("Float", [69.8, 0.1]),
    StringArray: array("String", ["a", "b"]),
    ArrayWithNaN: array("Double", [1.5, NaN]),
    Matrix: { dataType: "Int32", arrayType: VariantArrayType.Matrix, dimensions: [2, 3], value: [1, 2, 3, 4, 5, 6] },
  };
  for (const [name, variant] of Object.entries(others)) addVariable(`Types/${name}`, variant);

  const mixed = [new opcua.Variant(scalar("Int32", 1)), new opcua.Variant(scalar("String", "two"))];
  addVariable("Types/VariantArray", array("Variant", mixed), { dataType: "BaseDataType" });
  addVariable("Types/Empty", { dataType: "Null" }, { dataType: "BaseDataType" });
  addVariable("Types/Range", scalar("ExtensionObject", new opcua.Range({ low: 0, high: 100 })), { dataType: "Range" });

  const state = namespace.addEnumerationType({
    browseName: "MachineState",
    enumeration: ["Stopped", "Running", "Blocked"],
  });
  addVariable("Types/Enumeration", scalar("Int32", 1), { dataType: state });

  const defineStructure = (browseName, partialDefinition) => {
    const type = namespace.createDataType({ browseName, isAbstract: false, subtypeOf: "Structure", partialDefinition });
    const encoding = namespace.addObject({
      browseName: { name: "Default Binary", namespaceIndex: 0 },
      typeDefinition: "DataTypeEncodingType",
    });
    type.addReference({ referenceType: "HasEncoding", nodeId: encoding.nodeId });
    return type;
  };
  const field = (name, dataType, valueRank = -1) => ({ name, dataType: opcua.resolveNodeId(dataType), valueRank });
  const position = defineStructure("Position", [field("X", "Double"), field("Y", "Double")]);
  const order = defineStructure("Order", [
    field("Product", "String"),
    field("Quantity", "UInt32"),
    field("State", state.nodeId),
    field("Route", position.nodeId, 1),
  ]);
  addressSpace.$$extraDataTypeManager = undefined; // made before our namespace, and otherwise kept
  await opcua.ensureDatatypeExtracted(addressSpace);
  const route = [{ x: 0, y: 0.5 }, { x: 1.5, y: 2 }];
  const value = addressSpace.constructExtensionObject(order, { product: "Hinge", quantity: 12, state: 1, route });
  addVariable("Types/Structure", scalar("ExtensionObject", value), { dataType: order });

  const statuses = {
    Bad: StatusCodes.BadSensorFailure,
    Uncertain: StatusCodes.UncertainLastUsableValue,
    GoodOverride: StatusCodes.GoodLocalOverride,
  };
  for (const [name, status] of Object.entries(statuses)) {
    addVariable(`Status/${name}`, scalar("Double", 1.5)).setValueFromSource(scalar("Double", 1.5), status);
  }

  namespace
    .addAnalogDataItem({
      ...place("Press/Temp"),
      dataType: "Float",
      engineeringUnitsRange: { low: 0, high: 200 },
      engineeringUnits: opcua.standardUnits.degree_celsius,
      minimumSamplingInterval: 0,
    })
    .setValueFromSource(scalar("Float", 70));

  // Picoseconds lie between the two timestamps on the wire, where asyncua does not expect them.
  const stamped = new opcua.DataValue({
    value: scalar("Int32", 7),
    sourceTimestamp: new Date("2026-10-12T08:31:04.123Z"),
    sourcePicoseconds: 1230,
  });
  namespace.addVariable({
    ...place("Stamped"),
    dataType: "Int32",
    minimumSamplingInterval: 100,
    value: { timestamped_get: () => stamped },
  });
};
