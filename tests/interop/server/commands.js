// What a test can ask of the running server. A request is one line of JSON on stdin.
module.exports = ({ opcua, server, addressSpace, commands, addVariable, find }) => {
  const sessions = () => Object.values(server.engine._sessions);
  const subscriptions = () => sessions().flatMap((session) => session.publishEngine.subscriptions);

  const requests = {};
  server.on("request", (request) => {
    const name = request.schema.name.replace(/Request$/, "");
    requests[name] = (requests[name] ?? 0) + 1;
  });

  Object.assign(commands, {
    // How often each service was called: {"CreateSession": 1, "Read": 4}
    requests: () => requests,
    sessionCount: () => sessions().length,
    subscriptionCount: () => subscriptions().length,
    monitoredItemCount: () => subscriptions().reduce((sum, one) => sum + one.monitoredItemCount, 0),
    deleteSubscriptions() {
      for (const session of sessions()) {
        for (const { id } of session.publishEngine.subscriptions) session.deleteSubscription(id);
      }
    },
    // With keepSubscriptions, they wait for a TransferSubscriptions.
    closeSessions({ keepSubscriptions = false }) {
      for (const session of sessions()) {
        server.engine.closeSession(session.authenticationToken, !keepSubscriptions, "Forcing");
      }
    },
    addVariable({ path, type = "Double", value = 0 }) {
      addVariable(path, { dataType: type, value });
    },
    removeVariable({ path }) {
      addressSpace.deleteNode(find(path));
    },
    write({ path, value, status = "Good" }) {
      const variable = find(path);
      variable.setValueFromSource({ dataType: variable.getBasicDataType(), value }, opcua.StatusCodes[status]);
    },
    // As in one scan of a PLC: no client sees only some of them.
    writeAll({ values }) {
      for (const [path, value] of Object.entries(values)) commands.write({ path, value });
    },
  });
};
