# A Sparkplug B edge node with one device. Its fast tags also go out as JSON.
mqtt:
  url: mqtt://broker.example:1883

sparkplug:
  group_id: plant1
  edge_node_id: line4
  primary_host: scada   # data is kept while this host is offline
  read_back: true       # false for a user that may publish its topics, but not read them

sources:
  - id: press           # the device's id
    config:
      endpoint: opc.tcp://192.0.2.10:4840
      security_policy: none
      security_mode: none
      nodes:
        - browse: /Objects/Press
    publish: {format: sparkplug}
    groups:
      - id: fast        # its metrics are in the folder fast/
        subscribe: {publishing_interval: 100ms, sampling_interval: 50ms}
        nodes:
          - {node_id: "ns=2;s=Press/Force", name: force, unit: kN}
        publish:
          - {format: sparkplug}
          - {format: grouped}
