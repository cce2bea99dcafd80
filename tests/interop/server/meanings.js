// Variables below Meanings that say what their values mean, and `setUnit {unit}`, which changes that of Level.
module.exports = ({ opcua, namespace, place, commands }) => {
  const quick = (name) => ({ ...place(`Meanings/${name}`), minimumSamplingInterval: 0 });

  const level = namespace.addAnalogDataItem({
    ...quick("Level"),
    dataType: "Double",
    description: "Of the tank",
    engineeringUnitsRange: { low: 0, high: 4 },
    engineeringUnits: opcua.standardUnits.metre,
  });
  level.setValueFromSource({ dataType: "Double", value: 1.5 });
  namespace.addTwoStateDiscrete({ ...quick("Valve"), trueState: "Open", falseState: "Shut", value: true });
  namespace.addMultiStateDiscrete({ ...quick("Speed"), enumStrings: ["Off", "Slow", "Fast"], value: 2 });
  namespace.addMultiStateValueDiscrete({ ...quick("Fault"), enumValues: { None: 0, Jam: 40 }, value: 40 });

  commands.setUnit = ({ unit }) => {
    level.engineeringUnits.setValueFromSource({ dataType: "ExtensionObject", value: opcua.standardUnits[unit] });
    level.handle_semantic_changed();
  };
};
