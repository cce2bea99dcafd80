// Adds `folder`, `find`, `place` and `addVariable` to the context. A node's path from Objects is also its id.
module.exports = (context) => {
  const { opcua, addressSpace, namespace } = context;

  context.find = (path) => namespace.findNode(`s=${path}`);

  context.place = (path) => {
    const parts = path.split("/");
    return { nodeId: `s=${path}`, browseName: parts.pop(), organizedBy: context.folder(parts.join("/")) };
  };

  context.folder = (path) => {
    if (path === "") return addressSpace.rootFolder.objects;
    return context.find(path) ?? namespace.addObject({ ...context.place(path), typeDefinition: "FolderType" });
  };

  // `variant` holds the options of a Variant, and `extra` more options of the variable.
  // With a sampling interval of 0, a subscription sees every change.
  context.addVariable = (path, variant, extra = {}) => {
    const variable = namespace.addVariable({
      ...context.place(path),
      dataType: variant.dataType,
      valueRank: variant.dimensions?.length ?? (variant.arrayType === opcua.VariantArrayType.Array ? 1 : -1),
      minimumSamplingInterval: 0,
      ...extra,
    });
    variable.setValueFromSource(variant);
    return variable;
  };
};
