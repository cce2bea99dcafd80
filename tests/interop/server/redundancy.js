// Lets a test set the server's ServiceLevel. With `lasts`, that level ends so many seconds after it is first read,
// and EstimatedReturnTime says when, by the server's own clock.
module.exports = ({ opcua, addressSpace, commands }) => {
  let set = { level: 255 };
  const end = () => (set.end ??= set.lasts ? Date.now() + set.lasts * 1000 : Infinity);
  const bind = (id, dataType, read) =>
    addressSpace.findNode(id).bindVariable({ get: () => new opcua.Variant({ dataType, value: read() }) }, true);
  bind("i=2267", "Byte", () => (Date.now() < end() ? set.level : 255));
  bind("i=12885", "DateTime", () => (set.lasts ? new Date(end()) : opcua.getMinOPCUADate()));

  commands.setServiceLevel = (request) => {
    set = request;
  };
};
