// An OPC UA server on node-opcua, so that the tests meet a stack that does not share asyncua's faults.
// Usage: node server.js '{"port": 4840, "pkiDir": "/some/empty/folder"}'. It ends when its stdin does.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const opcua = require("node-opcua");
const { readCertificate } = require("node-opcua-crypto");

const options = {
  policies: ["none"], // also basic256sha256, aes128_sha256_rsaoaep, aes256_sha256_rsapss
  modes: ["sign", "sign_and_encrypt"], // of each secure policy
  anonymous: true,
  users: {}, // passwords by name
  userCertificates: [], // files
  trustedClients: null, // files; null lets every client certificate in
  certificate: null, // with privateKey (PEM files) and applicationUri; otherwise one is made in pkiDir
  privateKey: null,
  applicationUri: "urn:opcua2mqtt:interop",
  operationLimits: {}, // maxNodesPerRead, maxMonitoredItemsPerCall ...
  maxSessions: 100,
  capabilities: {}, // more of node-opcua's serverCapabilities, such as maxMonitoredItemsPerSubscription
  serverOptions: {}, // handed to OPCUAServer as they are, such as defaultSecureTokenLifetime
  namespacesBefore: [], // URIs that push ours up from index 2
  counterPeriodMs: 50,
  loadTags: 0,
  loadPeriodMs: 1000,
  modules: [], // files that export `async (context) => {}`, run before the server listens
  ...JSON.parse(process.argv[2]),
};

const POLICIES = {
  none: opcua.SecurityPolicy.None,
  basic256: opcua.SecurityPolicy.Basic256,
  basic256sha256: opcua.SecurityPolicy.Basic256Sha256,
  aes128_sha256_rsaoaep: opcua.SecurityPolicy.Aes128_Sha256_RsaOaep,
  aes256_sha256_rsapss: opcua.SecurityPolicy.Aes256_Sha256_RsaPss,
};
const MODES = { sign: opcua.MessageSecurityMode.Sign, sign_and_encrypt: opcua.MessageSecurityMode.SignAndEncrypt };

async function trustStore(name, trusted) {
  const store = new opcua.OPCUACertificateManager({
    rootFolder: path.join(options.pkiDir, name),
    automaticallyAcceptUnknownCertificate: trusted === null,
    disableFileWatchers: true,
  });
  await store.initialize();
  for (const file of trusted ?? []) await store.trustCertificate(readCertificate(file));
  return store;
}

async function createServer() {
  fs.mkdirSync(options.pkiDir, { recursive: true });
  const secure = options.policies.some((policy) => policy !== "none");
  return new opcua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    alternateHostname: ["localhost"],
    port: options.port,
    serverInfo: { applicationUri: options.applicationUri },
    securityPolicies: options.policies.map((policy) => POLICIES[policy]),
    securityModes: [
      ...(options.policies.includes("none") ? [opcua.MessageSecurityMode.None] : []),
      ...(secure ? options.modes.map((mode) => MODES[mode]) : []),
    ],
    allowAnonymous: options.anonymous,
    userManager: { isValidUser: (name, word) => Object.hasOwn(options.users, name) && options.users[name] === word },
    serverCertificateManager: await trustStore("server", options.trustedClients),
    userCertificateManager: await trustStore("users", options.userCertificates),
    ...(options.certificate && { certificateFile: options.certificate, privateKeyFile: options.privateKey }),
    maxConnectionsPerEndpoint: 1000,
    serverCapabilities: {
      maxSessions: options.maxSessions,
      maxSubscriptions: 1000,
      minSupportedSampleRate: 0,
      operationLimits: options.operationLimits,
      ...options.capabilities,
    },
    ...options.serverOptions,
  });
}

function reply(id, body) {
  process.stdout.write(`@reply ${id} ${JSON.stringify(body)}\n`);
}

async function main() {
  const server = await createServer();
  await server.initialize();
  const { addressSpace } = server.engine;
  for (const uri of options.namespacesBefore) addressSpace.registerNamespace(uri);
  // The simulator's namespace and ids, so that one configuration suits both servers.
  const namespace = addressSpace.registerNamespace("urn:opcua2mqtt:simulator");
  const context = { opcua, server, addressSpace, namespace, options, commands: {} };
  for (const file of ["./space.js", "./samples.js", "./moving.js", "./commands.js", ...options.modules]) {
    await require(file)(context);
  }
  await server.start();
  reply(0, { result: { certificate: server.certificateFile } });

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { id, command, ...parameters } = JSON.parse(line);
    try {
      reply(id, { result: await context.commands[command](parameters) });
    } catch (error) {
      reply(id, { error: `${command}: ${error.stack}` });
    }
  }
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
