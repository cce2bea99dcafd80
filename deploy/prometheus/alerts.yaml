# Add this file to `rule_files`. Opcua2mqttDown expects the scrape job to be named opcua2mqtt.
groups:
  - name: opcua2mqtt
    rules:
      - alert: Opcua2mqttDown
        expr: up{job="opcua2mqtt"} == 0 or absent(up{job="opcua2mqtt"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The bridge {{ $labels.instance }} does not answer."

      - alert: Opcua2mqttSourceFailed
        expr: opcua_source_state{state="failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} has ended and will not be retried. /readyz gives the reason."

      - alert: Opcua2mqttSourceDown
        expr: opcua_source_state{state="connecting"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} cannot reach its PLC."

      - alert: Opcua2mqttSourceFlapping
        expr: increase(opcua_reconnects_total[15m]) > 5 and ignoring (state) opcua_source_state{state="streaming"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} has had to reconnect again and again."

      - alert: Opcua2mqttNodesRefused
        expr: opcua_refused_nodes > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The PLC refuses {{ $value }} nodes of source {{ $labels.source }}. The status page names them."

      - alert: Opcua2mqttGap
        expr: increase(opcua_gaps_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} may have missed changes. The attribute opcua.gap gives the span."

      - alert: Opcua2mqttDropping
        expr: increase(opcua_dropped_count[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The bridge has dropped values of source {{ $labels.source }}."

      - alert: Opcua2mqttBrokerDown
        expr: opcua_broker_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not connected to its broker. Messages wait in the outbox."

      - alert: Opcua2mqttBrokerDenies
        expr: opcua_broker_denied_topics > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The broker denies {{ $labels.instance }} on {{ $value }} topics. Check its access rules."

      - alert: Opcua2mqttBacklog
        expr: opcua_outbox_oldest_age_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "The oldest message of {{ $labels.instance }} has waited {{ $value | humanizeDuration }}."

      - alert: Opcua2mqttOutboxFilling
        expr: opcua_outbox_full == 1 or opcua_outbox_bytes > 0.8 * opcua_outbox_max_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The outbox of {{ $labels.instance }} is full, or nearly. With no room, values are dropped."

      - alert: Opcua2mqttCertificateExpiring
        expr: opcua_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} certificate of source {{ $labels.source }} has under 30 days left."

      - alert: Opcua2mqttConfigNotApplied
        expr: opcua_config_rejected == 1 or opcua_config_needs_restart > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused an edit of its configuration, or needs a restart to apply it."
