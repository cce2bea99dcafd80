mqtt:
  url: mqtt://broker:1883

sources:
  - id: line
    config:
      endpoint: opc.tcp://plc:4840
      security_policy: none
      security_mode: none
      nodes:
        - {node_id: "ns=2;s=Press/Temp", name: press_temp}
        - {node_id: "ns=2;s=Press/Cycles", name: press_cycles}
        - {node_id: "ns=2;s=Press/Product", name: product}
        - {node_id: "ns=2;s=Oven/Zones", name: oven_zones}
        - {node_id: "ns=2;s=Oven/Humidity", name: oven_humidity}
        - {node_id: "ns=2;i=1001", name: conveyor_speed}
