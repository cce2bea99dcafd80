// The values that change: Counter, which rises by one, and Load/0, Load/1 ... in the simulator's mix of types.
function loadValue(index, step) {
  const number = (index + step) % 100000;
  switch (index % 5) {
    case 2:
      return { dataType: "Double", value: number / 7 };
    case 3:
      return { dataType: "Int32", value: number };
    case 4:
      return { dataType: "Boolean", value: number % 2 === 1 };
    default:
      return { dataType: "Float", value: number / 10 };
  }
}

module.exports = ({ options, commands, addVariable }) => {
  let paused = false;
  let count = 0;
  const counter = addVariable("Counter", { dataType: "UInt32", value: count });
  setInterval(() => paused || counter.setValueFromSource({ dataType: "UInt32", value: ++count }), options.counterPeriodMs);

  let step = 0;
  const tags = Array.from({ length: options.loadTags }, (_, index) => addVariable(`Load/${index}`, loadValue(index, 0)));
  setInterval(() => {
    if (paused) return;
    step++;
    tags.forEach((tag, index) => tag.setValueFromSource(loadValue(index, step)));
  }, options.loadPeriodMs);

  commands.counter = () => count;
  commands.loadSteps = () => step;
  commands.pause = () => ((paused = true), count);
  commands.resume = () => ((paused = false), count);
};
