// Gives each client the quirks that its endpoint's path names, so that one server can play many PLCs at once.
// `quirks {name, ...}` sets those of opc.tcp://127.0.0.1:PORT/name, and `calls {name}` lists its [service, items].
//   mostItems, then   a larger call gets this status, or "drop" (the socket) or "stall"
//   refuse            a status for the whole call, by service
//   filters           "refuse" or "ignore" deadband filters
//   pageSize          references in a Browse result
//   failBrowse        a status, by the identifier of the node
//   host              what the endpoints advertise
//   mostQueue, leastSampling, mostSessionMs
module.exports = ({ opcua, server, commands, addVariable, namespace, place, folder }) => {
  const quirksOf = {};
  const callsOf = {};
  const itemsOf = (request) =>
    request.nodesToRead ?? request.nodesToBrowse ?? request.itemsToCreate ?? request.monitoredItemIds ?? [];

  function adjustRequest(request, quirks) {
    if (quirks.pageSize && request.nodesToBrowse) request.requestedMaxReferencesPerNode = quirks.pageSize;
    if (quirks.mostSessionMs && request.requestedSessionTimeout) request.requestedSessionTimeout = quirks.mostSessionMs;
    for (const { requestedParameters: asked } of request.itemsToCreate ?? []) {
      asked.queueSize = Math.min(asked.queueSize, quirks.mostQueue ?? Infinity);
      asked.samplingInterval = Math.max(asked.samplingInterval, quirks.leastSampling ?? 0);
      if (quirks.filters === "ignore") asked.filter = null;
      // An event filter on a value is refused.
      if (quirks.filters === "refuse" && asked.filter) asked.filter = new opcua.EventFilter({});
    }
  }

  function adjustResponse(response, request, quirks) {
    request.nodesToBrowse?.forEach(({ nodeId }, index) => {
      const status = quirks.failBrowse?.[nodeId.value];
      if (status) response.results[index] = new opcua.BrowseResult({ statusCode: opcua.StatusCodes[status] });
    });
    for (const key of ["endpoints", "serverEndpoints"]) {
      if (!quirks.host || !response[key]) continue;
      const endpointUrl = `opc.tcp://${quirks.host}:4840`;
      response[key] = response[key].map((endpoint) => new opcua.EndpointDescription({ ...endpoint, endpointUrl }));
    }
  }

  function adopt(channel, name) {
    channel.quirksName = name;
    const send = channel.send_response.bind(channel);
    channel.send_response = (kind, response, message, ...rest) => {
      adjustResponse(response, message.request, quirksOf[name]);
      return send(kind, response, message, ...rest);
    };
  }

  const handle = server.on_request.bind(server);
  server.on_request = (message, channel) => {
    const { request } = message;
    const [, base, name] = request.endpointUrl?.match(/^(opc\.tcp:\/\/[^/]+)\/(.+)$/) ?? [];
    if (name in quirksOf) {
      request.endpointUrl = base;
      if (!channel.quirksName) adopt(channel, name);
    }
    const quirks = quirksOf[channel.quirksName];
    if (!quirks) return handle(message, channel);

    const service = request.schema.name.replace(/Request$/, "");
    const count = itemsOf(request).length;
    const filters = request.itemsToCreate?.filter((item) => item.requestedParameters.filter).length ?? 0;
    if (service !== "Publish") callsOf[channel.quirksName].push([service, count, filters]);
    const outcome = count > quirks.mostItems ? quirks.then : quirks.refuse?.[service];
    if (outcome === "stall") return;
    if (outcome === "drop") return channel.close();
    if (outcome) {
      const fault = new opcua.ServiceFault({ responseHeader: { serviceResult: opcua.StatusCodes[outcome] } });
      return channel.send_response("MSG", fault, message);
    }
    adjustRequest(request, quirks);
    handle(message, channel);
  };

  Object.assign(commands, {
    quirks({ name, ...quirks }) {
      quirksOf[name] = quirks;
      callsOf[name] ??= [];
    },
    calls: ({ name }) => callsOf[name],
    addMany({ path, count }) {
      for (let index = 0; index < count; index++) addVariable(`${path}/${index}`, { dataType: "Int32", value: index });
    },
    // For ids and names that are no plain path.
    addNamed({ parent, name, identifier, type = "Double", value = 0 }) {
      const nodeId = new opcua.NodeId(opcua.NodeIdType.STRING, identifier, namespace.index);
      const browseName = new opcua.QualifiedName({ name, namespaceIndex: namespace.index });
      const options = { nodeId, browseName, organizedBy: folder(parent), dataType: type, minimumSamplingInterval: 0 };
      namespace.addVariable(options).setValueFromSource({ dataType: type, value });
    },
    addAnalog({ path, low, high }) {
      const options = { ...place(path), dataType: "Double", engineeringUnitsRange: { low, high } };
      const variable = namespace.addAnalogDataItem({ ...options, minimumSamplingInterval: 0 });
      variable.setValueFromSource({ dataType: "Double", value: 0 });
    },
    // `ms` since 1970 is both the value and its source time.
    addTime({ path, ms }) {
      const value = { dataType: "DateTime", value: new Date(ms) };
      addVariable(path, value).setValueFromSource(value, opcua.StatusCodes.Good, new Date(ms));
    },
  });
};
