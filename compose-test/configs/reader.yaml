mqtt: {url: "mqtt://broker:1883", keepalive: 5s}
shutdown_grace: 1s
sources:
  - id: changes
    config:
      endpoint: opc.tcp://plc:4840
      security_policy: none
      security_mode: none
      subscribe: {publishing_interval: 200ms, sampling_interval: 0, queue_size: 2000}
      request_timeout: 3s
      reconnect: &quickly {min_backoff: 200ms, max_backoff: 1s, max_handshakes_per_minute: 600, resume_window: 120s}
      nodes: ["ns=2;s=Counter"]
  - id: polls
    config:
      endpoint: opc.tcp://plc:4840
      security_policy: none
      security_mode: none
      mode: poll
      interval: 500ms
      request_timeout: 3s
      reconnect: *quickly
      nodes: ["ns=2;s=Counter", {node_id: "ns=2;s=Nowhere", name: missing}]
