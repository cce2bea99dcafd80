# Fill this in outside version control, or make it with your own tools and take it out of kustomization.yaml.
# The second Secret, opcua2mqtt-pki, is made from your certificate files: see docs/deployment.md.
apiVersion: v1
kind: Secret
metadata:
  name: opcua2mqtt-passwords
  labels:
    app.kubernetes.io/name: opcua2mqtt
stringData:
  broker: replace-me
  press: replace-me
  # Add a key `status-page` to open the status page with that token. Without it the page stays closed.
