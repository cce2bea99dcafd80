# A PLC with two CPUs, each with an OPC UA server of its own. docs/redundancy.md says how the bridge chooses.
mqtt:
  url: mqtt://broker.example:1883

sources:
  - id: boiler
    config:
      endpoint: opc.tcp://192.0.2.10:4840
      backup_endpoints: [opc.tcp://192.0.2.11:4840]
      security_policy: basic256sha256
      security_mode: sign_and_encrypt
      cert:
        pki_dir: pki
        cert: own/cert.der
        key: private/key.pem
        trust_server_certs: [boiler-a.der, boiler-b.der]
        server_name: [boiler-a.example, boiler-b.example]   # the certificates name no addresses
      nodes:
        - {node_id: "nsu=urn:example:boiler;s=Pressure", name: pressure}
        - {node_id: "nsu=urn:example:boiler;s=Temperature", name: temperature}
