# One record for each part that the station of `opcua2mqtt simulate` finishes.
mqtt:
  url: mqtt://127.0.0.1:1883
sources:
  - id: station
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
    groups:
      - id: part
        mode: trigger
        # For a counter: {node_id: 'ns=2;s=Station/Parts', when: change}
        trigger: {node_id: 'ns=2;s=Station/Done', when: rising}
        nodes:
          - {node_id: 'ns=2;s=Station/Serial', name: serial}
          - {node_id: 'ns=2;s=Station/Torque', name: torque}
          - {node_id: 'ns=2;s=Station/Ok', name: ok}
        publish: {topic: 'acme/{source}/parts'}
