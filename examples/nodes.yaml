# Every way to name nodes, against `opcua2mqtt simulate`.
sources:
  - id: line
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
      subscribe:
        publishing_interval: 500ms
        sampling_interval: 100ms
        keyframe_interval: 1m
      nodes:
        - ns=2;s=Press/Cycles
        # A namespace's URI stays the same when a program download moves its index.
        - {node_id: 'nsu=urn:opcua2mqtt:simulator;s=Press/Temp', name: temp, deadband: 0.5%}
        - {namespace_index: 2, identifier: Press/Product, identifier_type: string, name: product}
        - {path: /Objects/Press/Force, name: force, deadband: 5}
        - {browse: /Objects/Conveyor, exclude: ['Load*']}
        - {file: tags.csv}
