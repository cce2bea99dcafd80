# Fast and slow tags of `opcua2mqtt simulate` on one session, for a broker on this machine and one in the cloud.
# Put in your own address for the second, and set CLOUD_PASSWORD.
mqtt:
  url: mqtt://127.0.0.1:1883
brokers:
  cloud:
    url: mqtts://cloud.example:8883
    username: line4
    password: "${env:CLOUD_PASSWORD}"
sources:
  - id: line
    vars: {area: stamping}
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
    groups:
      - id: fast
        subscribe: {publishing_interval: 100ms, sampling_interval: 50ms}
        nodes:
          - {node_id: 'ns=2;s=Press/Force', name: force}
          - {node_id: 'ns=2;s=Press/Cycles', name: cycles}
        publish:
          # A topic for each tag in the plant, and whole cycles for the historian in the cloud.
          - {format: record, topic: 'acme/{area}/{source}/{name}', retain: true}
          - {format: grouped, broker: cloud}
      # With no publish of its own, this goes to opcua/127.0.0.1/line/slow on the first broker.
      - id: slow
        mode: poll
        interval: 1m
        nodes:
          - {node_id: 'ns=2;s=Oven/Temp', name: oven_temp}
