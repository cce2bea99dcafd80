mqtt: {url: "mqtt://broker:1883"}
sources:
  - id: secured
    config:
      endpoint: opc.tcp://secured-plc:4840
      security_policy: aes256_sha256_rsapss
      security_mode: sign_and_encrypt
      auth: {kind: username, username: reader, password: "${file:/run/secrets/password}"}
      cert: {pki_dir: /run/secrets, cert: bridge.der, key: bridge.pem, trust_server_certs: [plc.der]}
      reconnect: {min_backoff: 200ms, max_backoff: 1s, max_handshakes_per_minute: 600}
      nodes: ["ns=2;s=Counter"]
