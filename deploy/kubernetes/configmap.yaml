# The name is fixed, with no hash, so that an edit is reloaded in place and restarts no pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: opcua2mqtt
  labels:
    app.kubernetes.io/name: opcua2mqtt
data:
  opcua2mqtt.yaml: |
    mqtt:
      url: mqtts://broker.example:8883
      username: opcua2mqtt
      password: "${file:/run/opcua2mqtt/passwords/broker}"

    sources:
      - id: press
        config:
          endpoint: opc.tcp://192.0.2.10:4840
          security_policy: basic256sha256
          security_mode: sign_and_encrypt
          auth:
            kind: username
            username: reader
            password: "${file:/run/opcua2mqtt/passwords/press}"
          cert:
            pki_dir: /run/opcua2mqtt/pki
            cert: cert.der
            key: key.pem
            trust_server_certs: [press.der]
          nodes:
            - {node_id: "ns=2;s=Press/Temp", name: temp}
            - {node_id: "ns=2;s=Press/Cycles", name: cycles}
