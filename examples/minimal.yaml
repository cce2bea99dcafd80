# Reads `opcua2mqtt simulate` and publishes to a broker on this machine.
# With no broker at hand: opcua2mqtt run examples/minimal.yaml --print
sources:
  - id: line
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
      nodes:
        - {node_id: 'ns=2;s=Press/Temp', name: temp}
        - {node_id: 'ns=2;s=Press/Cycles', name: cycles}
        - {node_id: 'ns=2;s=Press/Product', name: product}
