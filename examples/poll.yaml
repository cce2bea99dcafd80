# Polls `opcua2mqtt simulate` and keeps each node's last reading on a topic of its own.
sources:
  - id: line
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
      mode: poll
      interval: 5s
      nodes:
        - ns=2;s=Press/Temp
        - ns=2;s=Oven/Temp
    publish:
      format: record
      topic: plant/{source}/{name}
      retain: true
