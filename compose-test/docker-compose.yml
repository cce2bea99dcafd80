# Goes on top of ../docker-compose.yml, so paths start at the project's root. stack.py sets the variables.

x-hardened: &hardened
  image: opcua2mqtt
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./compose-test/configs:/etc/opcua2mqtt:ro"]

services:
  plc:
    command: [simulate, --host, 0.0.0.0, --counter-period, 100ms]

  reader:
    <<: *hardened
    command: [run, /etc/opcua2mqtt/reader.yaml]
    ports: ["127.0.0.1:${READER_PORT}:9484"]
    volumes: ["./compose-test/configs:/etc/opcua2mqtt:ro", "reader-state:/var/lib/opcua2mqtt"]

  secured-plc:
    <<: *hardened
    command: >-
      simulate --host 0.0.0.0 --counter-period 100ms --policy aes256_sha256_rsapss --username reader
      --cert /run/secrets/plc.der --key /run/secrets/plc.pem
    environment: {SIMULATOR_PASSWORD: "${PLC_PASSWORD}"}
    secrets: [plc.der, plc.pem]
    healthcheck: {disable: true}

  secured:
    <<: *hardened
    command: [run, /etc/opcua2mqtt/secured.yaml]
    secrets: [plc.der, bridge.der, bridge.pem, password]

  other-port:
    <<: *hardened
    command: [run, /etc/opcua2mqtt/other-port.yaml]
    healthcheck: {interval: 1s}

  no-port:
    <<: *hardened
    command: [run, /etc/opcua2mqtt/other-port.yaml]
    environment: {OPCUA2MQTT_HTTP__LISTEN: "off"}
    healthcheck: {interval: 1s}

  # The index is a pod's name, as in the StatefulSet.
  shard-0: &shard
    <<: *hardened
    command: [run, /etc/opcua2mqtt/shards.yaml]
    environment: {OPCUA2MQTT_SHARD__INDEX: opcua2mqtt-0}
  shard-1:
    <<: *shard
    environment: {OPCUA2MQTT_SHARD__INDEX: opcua2mqtt-1}
  shard-2:
    <<: *shard
    environment: {OPCUA2MQTT_SHARD__INDEX: opcua2mqtt-2}

volumes:
  reader-state:

secrets:
  plc.der: {file: "${SECRETS}/plc.der"}
  plc.pem: {file: "${SECRETS}/plc.pem"}
  bridge.der: {file: "${SECRETS}/bridge.der"}
  bridge.pem: {file: "${SECRETS}/bridge.pem"}
  password: {file: "${SECRETS}/password"}
