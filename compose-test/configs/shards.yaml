mqtt: {url: "mqtt://broker:1883", client_id: sharded}
shard: {count: 3}
sources:
  - id: cell-1
    config: &config
      endpoint: opc.tcp://plc:4840
      security_policy: none
      security_mode: none
      subscribe: {sampling_interval: 0, queue_size: 1000}
      nodes: ["ns=2;s=Counter"]
    publish: &publish {topic: "cells/{source}"}
  - {id: cell-2, config: *config, publish: *publish}
  - {id: cell-3, config: *config, publish: *publish}
  - {id: cell-4, config: *config, publish: *publish}
  - {id: cell-5, config: *config, publish: *publish}
  - {id: cell-6, config: *config, publish: *publish}
  - {id: cell-7, config: *config, publish: *publish}
  - {id: cell-8, config: *config, publish: *publish}
  - {id: cell-9, config: *config, publish: *publish}
  - {id: cell-10, config: *config, publish: *publish}
  - {id: cell-11, config: *config, publish: *publish}
  - {id: cell-12, config: *config, publish: *publish}
