// Loaded before node-opcua (node --require), it sets the whole process's clock five hours back.
const RealDate = Date;
const now = () => RealDate.now() - 5 * 3600 * 1000;

globalThis.Date = new Proxy(RealDate, {
  construct: (target, parts, newTarget) => Reflect.construct(target, parts.length ? parts : [now()], newTarget),
  get: (target, name) => (name === "now" ? now : target[name]),
});
