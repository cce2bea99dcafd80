apiVersion: v1
kind: Service
metadata:
  name: opcua2mqtt
  labels:
    app.kubernetes.io/name: opcua2mqtt
spec:
  clusterIP: None
  # A pod in trouble is the one whose metrics matter.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: opcua2mqtt
  ports:
    - name: http
      port: 9484
      targetPort: http
