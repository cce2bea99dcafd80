// Reads one payload in Base64 from each line of stdin, and answers with what Eclipse Tahu makes of it, as JSON.
const readline = require("node:readline");
const tahu = require("sparkplug-payload").get("spBv1.0");
const { Payload } = require("sparkplug-payload/lib/sparkplugPayloadProto").org.eclipse.tahu.protobuf;

const UINT32 = 7;
const FIRST_ARRAY = 22;

function plain(value) {
  if (value instanceof Uint8Array) return { hex: Buffer.from(value).toString("hex") };
  if (typeof value === "number" && !Number.isFinite(value)) return { real: String(value) };
  if (value?.toNumber) return { whole: value.toString() };
  return value ?? null;
}

// This library reads a UInt32 as if it had a sign, and knows no arrays. Its protobuf layer has both.
function valueOf(metric, wire) {
  if (wire.isNull) return null;
  if (wire.datatype === UINT32) return wire.longValue;
  return wire.datatype >= FIRST_ARRAY ? wire.bytesValue : metric.value;
}

function describe(metric, wire) {
  const properties = Object.entries(metric.properties ?? {});
  return {
    name: metric.name ?? null,
    alias: plain(metric.alias),
    timestamp: plain(metric.timestamp),
    datatype: wire.datatype,
    value: plain(valueOf(metric, wire)),
    value_field: wire.value ?? null,
    is_null: wire.isNull,
    historical: wire.isHistorical,
    properties: Object.fromEntries(properties.map(([key, each]) => [key, [each.type, plain(each.value)]])),
    property_counts: [wire.properties?.keys.length ?? 0, wire.properties?.values.length ?? 0],
  };
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const bytes = Buffer.from(line, "base64");
  const payload = tahu.decodePayload(bytes);
  const wire = Payload.decode(bytes);
  const metrics = (payload.metrics ?? []).map((metric, index) => describe(metric, wire.metrics[index]));
  console.log(JSON.stringify({ timestamp: plain(payload.timestamp), seq: plain(payload.seq), metrics }));
});
