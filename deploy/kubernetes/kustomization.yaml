# kubectl apply -k deploy/kubernetes. See docs/deployment.md for what to fill in first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - configmap.yaml
  - secret.yaml
  - service.yaml
  - statefulset.yaml
images:
  - name: opcua2mqtt
    newName: registry.example/opcua2mqtt
    newTag: 0.2.0
