# A server that keeps history, from which gaps are filled. docs/backfill.md says what subscribers get.
mqtt:
  url: mqtt://broker.example:1883

sources:
  - id: kiln
    config:
      endpoint: opc.tcp://192.0.2.10:4840
      security_policy: none
      security_mode: none
      subscribe:
        backfill: 24h                 # the longest time to go back
      nodes:
        - {node_id: "ns=2;s=Oven/Temp", name: temperature, deadband: 0.5}
        - {node_id: "ns=2;s=Oven/Humidity", name: humidity}
    publish:
      topic: plant/kiln               # what was missed comes on plant/kiln/history
