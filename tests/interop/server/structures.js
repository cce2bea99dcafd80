// Structures of every kind, defined and encoded by node-opcua. Their variables are under Udt.
module.exports = async ({ opcua, addressSpace, namespace, addVariable }) => {
  const field = (name, type, more = {}) => ({ name, dataType: type.nodeId ?? opcua.resolveNodeId(type), valueRank: -1, ...more });
  const define = (browseName, partialDefinition, more = {}) => {
    const type = namespace.createDataType({ browseName, isAbstract: false, subtypeOf: "Structure", partialDefinition, ...more });
    const encoding = namespace.addObject({
      browseName: { name: "Default Binary", namespaceIndex: 0 },
      typeDefinition: "DataTypeEncodingType",
    });
    type.addReference({ referenceType: "HasEncoding", nodeId: encoding.nodeId });
    return type;
  };

  const mode = namespace.addEnumerationType({ browseName: "Mode", enumeration: ["None", "Auto"] });
  const word = namespace.createDataType({ browseName: "WORD", isAbstract: false, subtypeOf: "UInt16" });
  const motor = define("Motor", [field("Speed", "Float"), field("Mode", mode), field("Status word", word)]);
  const servo = define("Servo", [field("Angle", "Double")], { subtypeOf: motor });
  const line = define("Line", [
    field("Motors", motor, { valueRank: 1 }),
    field("Limits", "Range"),
    field("Cycle", "Duration"),
    field("Any", "BaseDataType"),
  ]);
  const sparse = define("Sparse", [
    field("First", "Int32", { isOptional: true }),
    field("Always", "String"),
    field("Last", "Double", { isOptional: true }),
  ]);
  const choice = define("Choice", [field("Count", "Int32"), field("Text", "String")], { subtypeOf: "Union" });
  const grid = define("Grid", [field("Cells", "Int16", { valueRank: 2, arrayDimensions: [2, 3] })]);
  addressSpace.$$extraDataTypeManager = undefined;
  await opcua.ensureDatatypeExtracted(addressSpace);

  const make = (type, fields) => addressSpace.constructExtensionObject(type, fields);
  const add = (name, dataType, value) => {
    const arrayType = Array.isArray(value) ? opcua.VariantArrayType.Array : opcua.VariantArrayType.Scalar;
    addVariable(`Udt/${name}`, { dataType: "ExtensionObject", arrayType, value }, { dataType });
  };
  const running = { speed: 69.8, mode: 0, "status word": 513 };
  add("Motors", motor, [make(motor, running), make(motor, running)]);
  add("Subtype", motor, make(servo, { ...running, angle: 0.5 }));
  add("Line", line, make(line, {
    motors: [running],
    limits: { low: 1, high: 2 },
    cycle: 250,
    any: new opcua.Variant({ dataType: "String", value: "x" }),
  }));
  add("Sparse", sparse, make(sparse, { always: "here", last: 1.5 }));
  add("Choice", choice, make(choice, { text: "picked" }));
  add("Grid", grid, make(grid, { cells: [1, 2, 3, 4, 5, 6] }));
  add("Unit", "EUInformation", opcua.standardUnits.degree_celsius);
};
