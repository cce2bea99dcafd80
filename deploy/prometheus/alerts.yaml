# Add this file to `rule_files`. The scrape job may have any name.
#
# increase() misses what a counter counted before its first scrape, which is when a restart declares its gap. So each
# rule on a counter also looks at what was last seen before its window: whether the count is news, and whether the
# process is another one.
groups:
  - name: opcua2mqtt
    rules:
      - alert: Opcua2mqttDown
        # A target is a bridge if it gave our metrics, if this alert is about it already, or if it bears our name.
        # The last term is for no bridge being a target at all.
        expr: |
          up == 0 and on (job, instance) (
            last_over_time(opcua_ready[1h])
            or last_over_time(ALERTS{alertname="Opcua2mqttDown"}[1h])
            or up{job="opcua2mqtt"}
            or up{app_kubernetes_io_name="opcua2mqtt"}
          )
          or on () absent(opcua_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ with $labels.instance }}The bridge {{ . }} does not answer.{{ else }}No bridge answers.{{ end }}"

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

      - alert: Opcua2mqttGroupDown
        expr: |
          opcua_group_streaming == 0
          and on (job, instance, source) opcua_source_state{state=~"streaming|dropping"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            A group of source {{ $labels.source }}{{ with $labels.group }}, {{ . }},{{ end }} is not being read.
            The status page says why.

      - alert: Opcua2mqttSourceFlapping
        expr: |
          (
            increase(opcua_reconnects_total[15m]) > 5
            or opcua_reconnects_total > 5 unless last_over_time(opcua_reconnects_total[1h] offset 15m)
            or opcua_reconnects_total > 5 and on (job, instance)
              process_start_time_seconds != last_over_time(process_start_time_seconds[1h] offset 15m)
          )
          and on (job, instance, source) opcua_source_state{state=~"streaming|dropping"} == 1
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
        expr: |
          increase(opcua_gaps_total[10m]) > 0
          or opcua_gaps_total > 0 unless opcua_gaps_total == last_over_time(opcua_gaps_total[1h] offset 10m)
          or opcua_gaps_total > 0 and on (job, instance)
            process_start_time_seconds != last_over_time(process_start_time_seconds[1h] offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} may have missed changes. The attribute opcua.gap gives the span."

      - alert: Opcua2mqttDropping
        expr: |
          increase(opcua_dropped_count[10m]) > 0
          or opcua_dropped_count > 0 unless opcua_dropped_count == last_over_time(opcua_dropped_count[1h] offset 10m)
          or opcua_dropped_count > 0 and on (job, instance)
            process_start_time_seconds != last_over_time(process_start_time_seconds[1h] offset 10m)
        labels: {severity: critical}
        annotations:
          summary: "The bridge has dropped values of source {{ $labels.source }}."

      - alert: Opcua2mqttBrokerDown
        expr: opcua_broker_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} is not connected to its broker{{ with $labels.broker }} {{ . }}{{ end }}.
            Messages wait in the outbox.

      - alert: Opcua2mqttBrokerDenies
        expr: opcua_broker_denied_topics > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The broker{{ with $labels.broker }} {{ . }}{{ end }} denies {{ $labels.instance }} on {{ $value }} topics.
            Check its access rules.

      - alert: Opcua2mqttBacklog
        expr: opcua_outbox_oldest_age_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: >-
            The oldest message of {{ $labels.instance }}{{ with $labels.broker }} for the broker {{ . }}{{ end }}
            has waited {{ $value | humanizeDuration }}.

      - alert: Opcua2mqttOutboxFilling
        expr: opcua_outbox_full == 1 or opcua_outbox_bytes > 0.8 * opcua_outbox_max_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The outbox of {{ $labels.instance }} is full, or nearly. With no room, values are dropped."

      - alert: Opcua2mqttDiskError
        expr: opcua_outbox_disk_error == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk under the outbox of {{ $labels.instance }} fails. /readyz gives the error."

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
