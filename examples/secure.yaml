# An encrypted connection with a login at both ends. Put in your own addresses, set the two variables,
# and make the certificate: opcua2mqtt cert create --pki-dir examples/pki
mqtt:
  url: mqtts://broker.example:8883
  username: line4
  password: "${env:BROKER_PASSWORD}"
buffer:
  max_size: 4GiB
  on_full: drop_oldest
sources:
  - id: press
    config:
      endpoint: opc.tcp://192.0.2.10:4840
      security_policy: basic256sha256
      security_mode: sign_and_encrypt
      auth: {kind: username, username: reader, password: "${env:PLC_PASSWORD}"}
      cert: {pki_dir: pki, cert: own/cert.der, key: private/key.pem}
      nodes:
        - {node_id: 'ns=3;s="Press DB"."Temp"', name: temp}
        - {node_id: 'ns=3;s="Press DB"."Motor"[2]', name: motor_2}
    publish:
      topic: plant/line4/{source}
