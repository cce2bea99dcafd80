# What a dashboard needs from the line of `opcua2mqtt simulate`: every tag's current value, with its unit.
mqtt:
  url: mqtt://127.0.0.1:1883
  status_prefix: acme/bridges/line4 # its will tells a consumer when the values have nobody to keep them true
sources:
  - id: line4
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
      nodes:
        - {node_id: 'ns=2;s=Press/Temp', name: press/temp}
        - {node_id: 'ns=2;s=Press/State', name: press/state}
        - {node_id: 'ns=2;s=Press/Cycles', name: press/cycles, unit: strokes}
    publish:
      - {format: tag, topic: 'acme/{source}/{name}'}
      - {format: state, topic: 'acme/{source}', fields: [value, quality, unit, text, range]}
