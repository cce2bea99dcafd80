name: line4
dag:
  - id: press
    commandName: opcua_source
    config:
      endpointUrl: opc.tcp://192.0.2.10:4840
      securityPolicy: BASIC256SHA256
      username: reader
      password: hunter2
      publishingIntervalMs: 500
      samplingIntervalMs: 100
      serverQueueSize: 20
      inboundQueueCapacity: 5000
      offerTimeoutMs: 250
      shutdownGraceMs: 8000
      requestTimeoutMs: 1500
      nodeIds:
        - namespaceIndex: 2
          identifier: Presse/Öl
          identifierType: STRING
        - namespaceIndex: 0
          identifier: "2258"
          identifierType: NUMERIC
        - namespaceIndex: 3
          identifier: 09087e75-8e5e-499b-954f-f2a9603db28a
          identifierType: GUID
        - namespaceIndex: 3
          identifier: AQID
          identifierType: OPAQUE
    outputs: [store]
  - id: store
    commandName: file_sink
    config:
      path: out.jsonl
