mqtt: {url: "mqtt://broker:1883"}
http: {listen: "0.0.0.0:8080"}
sources:
  - id: other-port
    config: {endpoint: "opc.tcp://plc:4840", security_policy: none, security_mode: none, nodes: ["ns=2;s=Counter"]}
