// A module for tests/interop/server/server.js: the benchmark's tags, and the commands that servers.py lists.
const TYPES = ["Float", "Float", "Double", "Int32", "Boolean"];

// The same values as in prepared/responses.py.
function variant(index, step) {
  const dataType = TYPES[index % TYPES.length];
  if (dataType === "Boolean") return { dataType, value: step % 2 === 1 };
  if (dataType === "Int32") return { dataType, value: 37 * index + step };
  return { dataType, value: 100 + 80 * Math.sin(index + 0.7 * step) };
}

module.exports = ({ server, namespace, options, commands }) => {
  const { names, poll } = JSON.parse(require("node:fs").readFileSync(options.plan));
  const tags = names.map((name, index) => {
    const { dataType } = variant(index, 0);
    const tag = namespace.addVariable({ nodeId: `s=${name}`, browseName: name, dataType, minimumSamplingInterval: 0 });
    tag.setValueFromSource(variant(index, 0));
    return tag;
  });

  let [flowing, step, changes, read] = [false, 0, 0, 0];
  setInterval(() => {
    if (!flowing) return;
    step++;
    tags.forEach((tag, index) => tag.setValueFromSource(variant(index, step)));
    changes += tags.length;
  }, 1000);
  server.on("request", ({ nodesToRead }) => {
    if (nodesToRead?.[0]?.nodeId.namespace === namespace.index) read += nodesToRead.length;
  });

  commands.pause(); // the tests' own Counter
  Object.assign(commands, {
    reset() {
      commands.closeSessions({});
      [flowing, changes, read] = [false, 0, 0];
    },
    flow: () => (flowing = true),
    hold: () => (flowing = false),
    // Changes are counted where they are made, so that one lost in the server's own queue is missed too.
    owed: () => (poll ? read : tags.length + changes),
  });
};
