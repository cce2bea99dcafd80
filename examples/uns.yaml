# The line of `opcua2mqtt simulate` in a unified namespace: enterprise/site/area/line/cell/tag.
mqtt:
  url: mqtt://127.0.0.1:1883
  status_prefix: acme/cologne/bridges/line4
sources:
  - id: press
    vars: {site: cologne, area: stamping, line: line4}
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
      nodes:
        - {node_id: 'ns=2;s=Press/Temp', name: temp}
        - {node_id: 'ns=2;s=Press/State', name: state}
    publish:
      - {format: tag, topic: 'acme/{site}/{area}/{line}/{source}/{name}'}
      # The United Manufacturing Hub takes exactly these two keys.
      - format: tag
        topic: 'umh/v1/acme/{site}/{area}/{line}/{source}/_raw/{name}'
        fields: [timestamp_ms, value]
        retain: false
