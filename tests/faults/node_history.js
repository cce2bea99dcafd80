// Keeps the history of the variables that the fault tests read.
module.exports = ({ addressSpace, find }) => {
  for (const path of ["Counter", "Types/Byte"]) addressSpace.installHistoricalDataNode(find(path), { maxOnlineValues: 1e6 });
};
