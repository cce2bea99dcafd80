// A bridge on node-opcua's documented calls and mqtt.js. Usage: node node_bridge.js PLAN.json
const fs = require("node:fs");
const mqtt = require("mqtt");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");
const opcua = require("node-opcua-client");

const ITEMS_PER_CALL = 1000;
const plan = JSON.parse(fs.readFileSync(process.argv[2]));
const toRead = (name) => ({ nodeId: opcua.coerceNodeId(`ns=2;s=${name}`), attributeId: opcua.AttributeIds.Value });

// One message, and further ones where a tag has several values.
function grouped(publish, topic, names, dataValues) {
  const groups = [{}];
  names.forEach((name, index) => {
    let group = groups.find((one) => one[name] === undefined);
    if (!group) groups.push((group = {}));
    group[name] = dataValues[index].value.value;
  });
  for (const group of groups) {
    group.ts_us = dataValues.at(-1).sourceTimestamp * 1000;
    publish(topic, group);
  }
}

function records(publish, topic, names, dataValues) {
  const received = Date.now();
  dataValues.forEach(({ value, statusCode, sourceTimestamp, serverTimestamp }, index) =>
    publish(`${topic}/${names[index]}`, {
      node_id: `ns=2;s=${names[index]}`,
      namespace_index: 2,
      identifier: names[index],
      value: value.value,
      status_code: statusCode.value,
      status_good: statusCode.isGood(),
      source_timestamp_ms: sourceTimestamp.getTime(),
      server_timestamp_ms: serverTimestamp.getTime(),
      received_at_ms: received,
    }),
  );
}

function tags(publish, topic, names, dataValues) {
  dataValues.forEach(({ value, statusCode, sourceTimestamp }, index) =>
    publish(`${topic}/${names[index]}`, {
      value: value.value,
      timestamp_ms: sourceTimestamp.getTime(),
      quality: statusCode.name,
    }),
  );
}

const FORMATS = { grouped, record: records, tag: tags };

async function subscribe(session, send) {
  const subscription = await session.createSubscription2({
    requestedPublishingInterval: plan.interval * 1000,
    requestedMaxKeepAliveCount: Math.ceil(10 / plan.interval),
    requestedLifetimeCount: Math.ceil(60 / plan.interval),
    maxNotificationsPerPublish: 10000,
    publishingEnabled: true,
  });
  // node-opcua hands over the changes of a response without returning to the event loop.
  let [names, dataValues] = [[], []];
  const flush = () => {
    send(names, dataValues);
    [names, dataValues] = [[], []];
  };
  const parameters = { samplingInterval: 0, queueSize: plan.queue_size, discardOldest: true };
  for (let start = 0; start < plan.names.length; start += ITEMS_PER_CALL) {
    const part = plan.names.slice(start, start + ITEMS_PER_CALL);
    const both = opcua.TimestampsToReturn.Both;
    const group = opcua.ClientMonitoredItemGroup.create(subscription, part.map(toRead), parameters, both);
    group.on("changed", (_item, dataValue, index) => {
      if (names.push(part[index]) === 1) process.nextTick(flush);
      dataValues.push(dataValue);
    });
    await new Promise((resolve, reject) => group.once("initialized", resolve).once("terminated", reject));
  }
}

function poll(session, send) {
  const nodes = plan.names.map((name) => new opcua.ReadValueId(toRead(name)));
  setInterval(async () => send(plan.names, await session.read(nodes)), plan.interval * 1000);
}

async function main() {
  const broker = await mqtt.connectAsync(`mqtt://127.0.0.1:${plan.mqtt_port}`, { protocolVersion: 5 });
  const flags = { qos: 1, retain: plan.format === "tag" };
  const publish = (topic, body) => broker.publish(topic, JSON.stringify(body), flags);
  const store = { rootFolder: plan.pki_dir, automaticallyAcceptUnknownCertificate: true, disableFileWatchers: true };
  const options = {
    applicationUri: plan.application_uri,
    certificateFile: plan.cert,
    privateKeyFile: plan.key,
    clientCertificateManager: new OPCUACertificateManager(store),
    securityPolicy: plan.secure ? opcua.SecurityPolicy.Aes256_Sha256_RsaPss : opcua.SecurityPolicy.None,
    securityMode: plan.secure ? opcua.MessageSecurityMode.SignAndEncrypt : opcua.MessageSecurityMode.None,
  };
  for (let n = 0; n < plan.sources; n++) {
    const client = opcua.OPCUAClient.create(options);
    await client.connect(plan.endpoint);
    const send = (...values) => FORMATS[plan.format](publish, `opcua/127.0.0.1/s${n}`, ...values);
    await (plan.poll ? poll : subscribe)(await client.createSession(), send);
  }
}

main();
