# Every change of two tags of `opcua2mqtt simulate`, each with its own time, for historian.py.
mqtt:
  url: mqtt://127.0.0.1:1883
sources:
  - id: press
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
      nodes:
        - {node_id: 'ns=2;s=Press/Temp', name: temp}
        - {node_id: 'ns=2;s=Press/Cycles', name: cycles}
    publish: {format: record, topic: 'history/{source}/{name}'}
