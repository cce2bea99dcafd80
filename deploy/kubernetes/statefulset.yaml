apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: opcua2mqtt
  labels:
    app.kubernetes.io/name: opcua2mqtt
spec:
  replicas: 1 # keep OPCUA2MQTT_SHARD__COUNT, below, the same
  serviceName: opcua2mqtt
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: opcua2mqtt
  template:
    metadata:
      labels:
        app.kubernetes.io/name: opcua2mqtt
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9484"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # more than shutdown_grace
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each mount would open the private state files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: opcua2mqtt
          image: opcua2mqtt
          env:
            - name: OPCUA2MQTT_CONFIG
              value: /etc/opcua2mqtt/opcua2mqtt.yaml
            # A folder inside the volume: its root belongs to root, so the bridge could not make that private.
            - name: OPCUA2MQTT_STATE_DIR
              value: /var/lib/opcua2mqtt/state
            - name: OPCUA2MQTT_SHARD__COUNT
              value: "1"
            - name: OPCUA2MQTT_SHARD__INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name # the bridge takes the ordinal from its end
            - name: OPCUA2MQTT_HTTP__TOKEN
              valueFrom:
                secretKeyRef:
                  name: opcua2mqtt-passwords
                  key: status-page
                  optional: true
          ports:
            - name: http
              containerPort: 9484
          # All three ask /healthz. With /readyz, a PLC that is switched off would stall every rollout.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/opcua2mqtt}
            - {name: config, mountPath: /etc/opcua2mqtt, readOnly: true}
            - {name: passwords, mountPath: /run/opcua2mqtt/passwords, readOnly: true}
            - {name: pki, mountPath: /run/opcua2mqtt/pki, readOnly: true}
      volumes:
        - name: config
          configMap: {name: opcua2mqtt}
        - name: passwords
          secret: {secretName: opcua2mqtt-passwords, defaultMode: 0440}
        - name: pki
          # Optional, for a configuration with no secured source.
          secret: {secretName: opcua2mqtt-pki, defaultMode: 0440, optional: true}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 2Gi # more than buffer.max_size
