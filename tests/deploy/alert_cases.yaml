# For `promtool test rules`. A series has one value a minute, and a check without exp_alerts expects no alert.
rule_files: [../../deploy/prometheus/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy pod beside a foreign target that is down
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", instance="a", app_kubernetes_io_name="opcua2mqtt"}', values: 1x10}
      - {series: 'opcua_ready{job="kubernetes-pods", instance="a", app_kubernetes_io_name="opcua2mqtt"}', values: 1x10}
      - {series: 'up{job="kubernetes-pods", instance="other"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: Opcua2mqttDown}

  - name: one of two bridges stays down for hours under any job name
    interval: 1m
    input_series:
      - {series: 'up{job="plant", instance="a"}', values: 1x4 0x180 1x5}
      - {series: 'opcua_ready{job="plant", instance="a"}', values: 1x4 stale _x180 1x5}
      - {series: 'up{job="plant", instance="b"}', values: 1x195}
      - {series: 'opcua_ready{job="plant", instance="b"}', values: 0x195}
    alert_rule_test:
      - {eval_time: 6m, alertname: Opcua2mqttDown}
      - eval_time: 7m
        alertname: Opcua2mqttDown
        exp_alerts:
          - exp_labels: {job: plant, instance: a, severity: critical}
            exp_annotations:
              summary: The bridge a does not answer.
      - eval_time: 180m
        alertname: Opcua2mqttDown
        exp_alerts:
          - exp_labels: {job: plant, instance: a, severity: critical}
            exp_annotations:
              summary: The bridge a does not answer.
      - {eval_time: 187m, alertname: Opcua2mqttDown}

  - name: bridges that never answered
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", instance="a", app_kubernetes_io_name="opcua2mqtt"}', values: 0x5}
      - {series: 'up{job="opcua2mqtt", instance="b"}', values: 0x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: Opcua2mqttDown
        exp_alerts:
          - exp_labels: {job: kubernetes-pods, instance: a, app_kubernetes_io_name: opcua2mqtt, severity: critical}
            exp_annotations:
              summary: The bridge a does not answer.
          - exp_labels: {job: opcua2mqtt, instance: b, severity: critical}
            exp_annotations:
              summary: The bridge b does not answer.

  - name: a pod comes back at another address, and then none is left
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", instance="a", app_kubernetes_io_name="opcua2mqtt"}', values: 1x4 stale}
      - series: 'opcua_ready{job="kubernetes-pods", instance="a", app_kubernetes_io_name="opcua2mqtt"}'
        values: 1x4 stale
      - {series: 'up{job="kubernetes-pods", instance="b", app_kubernetes_io_name="opcua2mqtt"}', values: _x6 1x9 stale}
      - series: 'opcua_ready{job="kubernetes-pods", instance="b", app_kubernetes_io_name="opcua2mqtt"}'
        values: _x6 1x9 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: Opcua2mqttDown}
      - eval_time: 19m
        alertname: Opcua2mqttDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No bridge answers.

  - name: a loss while running, on a system with no process metrics
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press", broker="cloud"}', values: 0x19 1x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press", broker="cloud"}', values: 0x19 1x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: Opcua2mqttGap}
      - {eval_time: 19m, alertname: Opcua2mqttDropping}
      - eval_time: 20m
        alertname: Opcua2mqttGap
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, broker: cloud, severity: warning}
            exp_annotations:
              summary: Source press may have missed changes. The attribute opcua.gap gives the span.
      - eval_time: 20m
        alertname: Opcua2mqttDropping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, broker: cloud, severity: critical}
            exp_annotations:
              summary: The bridge has dropped values of source press.
      - {eval_time: 31m, alertname: Opcua2mqttGap}
      - {eval_time: 31m, alertname: Opcua2mqttDropping}

  - name: a loss that is counted before the first scrape
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press"}', values: _x20 1x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press"}', values: _x20 1x20}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: _x20 1190x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: Opcua2mqttGap
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press may have missed changes. The attribute opcua.gap gives the span.
      - eval_time: 20m
        alertname: Opcua2mqttDropping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: critical}
            exp_annotations:
              summary: The bridge has dropped values of source press.
      - {eval_time: 31m, alertname: Opcua2mqttGap}
      - {eval_time: 31m, alertname: Opcua2mqttDropping}

  - name: a restart that brings the count to where it was
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press"}', values: 1x19 1x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press"}', values: 1x19 1x20}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: 0x19 1190x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: Opcua2mqttGap}
      - {eval_time: 19m, alertname: Opcua2mqttDropping}
      - eval_time: 20m
        alertname: Opcua2mqttGap
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press may have missed changes. The attribute opcua.gap gives the span.
      - eval_time: 20m
        alertname: Opcua2mqttDropping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: critical}
            exp_annotations:
              summary: The bridge has dropped values of source press.
      - {eval_time: 31m, alertname: Opcua2mqttGap}
      - {eval_time: 31m, alertname: Opcua2mqttDropping}

  - name: the same after half an hour down
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press"}', values: 1x19 stale _x29 1x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press"}', values: 1x19 stale _x29 1x20}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: 0x19 stale _x29 2990x20}
    alert_rule_test:
      - eval_time: 50m
        alertname: Opcua2mqttGap
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press may have missed changes. The attribute opcua.gap gives the span.
      - eval_time: 50m
        alertname: Opcua2mqttDropping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: critical}
            exp_annotations:
              summary: The bridge has dropped values of source press.
      - {eval_time: 61m, alertname: Opcua2mqttGap}
      - {eval_time: 61m, alertname: Opcua2mqttDropping}

  - name: a restart with no loss
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press"}', values: 1x19 0x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press"}', values: 1x19 0x20}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: 0x19 1190x20}
    alert_rule_test:
      - {eval_time: 21m, alertname: Opcua2mqttGap}
      - {eval_time: 21m, alertname: Opcua2mqttDropping}

  - name: an old loss is no news after scrapes have failed
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press"}', values: 1x19 stale _x19 1x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press"}', values: 1x19 stale _x19 1x20}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: 0x19 stale _x19 0x20}
    alert_rule_test:
      - {eval_time: 41m, alertname: Opcua2mqttGap}
      - {eval_time: 41m, alertname: Opcua2mqttDropping}

  - name: a loss while scrapes failed
    interval: 1m
    input_series:
      - {series: 'opcua_gaps_total{job="plant", instance="a", source="press"}', values: 1x19 stale _x19 2x20}
      - {series: 'opcua_dropped_count{job="plant", instance="a", source="press"}', values: 1x19 stale _x19 2x20}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: 0x19 stale _x19 0x20}
    alert_rule_test:
      - eval_time: 41m
        alertname: Opcua2mqttGap
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press may have missed changes. The attribute opcua.gap gives the span.
      - eval_time: 41m
        alertname: Opcua2mqttDropping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: critical}
            exp_annotations:
              summary: The bridge has dropped values of source press.

  - name: reconnections count once the source is back, also if it drops
    interval: 1m
    input_series:
      - {series: 'opcua_reconnects_total{job="plant", instance="a", source="press"}', values: 0x19 1+1x8 9x20}
      - series: 'opcua_source_state{job="plant", instance="a", source="press", state="connecting"}'
        values: 0x19 1x8 0x20
      - series: 'opcua_source_state{job="plant", instance="a", source="press", state="streaming"}'
        values: 1x19 0x8 1 1 0x18
      - {series: 'opcua_source_state{job="plant", instance="a", source="press", state="dropping"}', values: 0x30 1x18}
    alert_rule_test:
      - {eval_time: 21m, alertname: Opcua2mqttSourceDown}
      - eval_time: 22m
        alertname: Opcua2mqttSourceDown
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, state: connecting, severity: warning}
            exp_annotations:
              summary: Source press cannot reach its PLC.
      - {eval_time: 33m, alertname: Opcua2mqttSourceDown}
      - {eval_time: 28m, alertname: Opcua2mqttSourceFlapping}
      - eval_time: 29m
        alertname: Opcua2mqttSourceFlapping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press has had to reconnect again and again.
      - eval_time: 32m
        alertname: Opcua2mqttSourceFlapping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press has had to reconnect again and again.
      - {eval_time: 45m, alertname: Opcua2mqttSourceFlapping}

  - name: reconnections before the first scrape of a series, and of a process
    interval: 1m
    input_series:
      - {series: 'opcua_reconnects_total{job="plant", instance="a", source="press"}', values: 6x40}
      - {series: 'process_start_time_seconds{job="plant", instance="a"}', values: 0x19 1190x20}
      - {series: 'opcua_source_state{job="plant", instance="a", source="press", state="streaming"}', values: 1x40}
    alert_rule_test:
      - eval_time: 0m
        alertname: Opcua2mqttSourceFlapping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press has had to reconnect again and again.
      - {eval_time: 19m, alertname: Opcua2mqttSourceFlapping}
      - eval_time: 20m
        alertname: Opcua2mqttSourceFlapping
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: Source press has had to reconnect again and again.
      - {eval_time: 36m, alertname: Opcua2mqttSourceFlapping}

  - name: a source fails
    interval: 1m
    input_series:
      - {series: 'opcua_source_state{job="plant", instance="a", source="press", state="failed"}', values: 0 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: Opcua2mqttSourceFailed}
      - eval_time: 1m
        alertname: Opcua2mqttSourceFailed
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, state: failed, severity: critical}
            exp_annotations:
              summary: Source press has ended and will not be retried. /readyz gives the reason.

  - name: nodes stay refused
    interval: 1m
    input_series:
      - {series: 'opcua_refused_nodes{job="plant", instance="a", source="press"}', values: 0 3x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: Opcua2mqttNodesRefused}
      - eval_time: 11m
        alertname: Opcua2mqttNodesRefused
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, severity: warning}
            exp_annotations:
              summary: The PLC refuses 3 nodes of source press. The status page names them.

  - name: a further broker goes away, and then the default one
    interval: 1m
    input_series:
      - {series: 'opcua_broker_connected{job="plant", instance="a", broker="cloud"}', values: 1 0x9}
      - {series: 'opcua_broker_connected{job="plant", instance="a"}', values: 1x4 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: Opcua2mqttBrokerDown}
      - eval_time: 3m
        alertname: Opcua2mqttBrokerDown
        exp_alerts:
          - exp_labels: {job: plant, instance: a, broker: cloud, severity: warning}
            exp_annotations:
              summary: a is not connected to its broker cloud. Messages wait in the outbox.
      - eval_time: 7m
        alertname: Opcua2mqttBrokerDown
        exp_alerts:
          - exp_labels: {job: plant, instance: a, broker: cloud, severity: warning}
            exp_annotations:
              summary: a is not connected to its broker cloud. Messages wait in the outbox.
          - exp_labels: {job: plant, instance: a, severity: warning}
            exp_annotations:
              summary: a is not connected to its broker. Messages wait in the outbox.

  - name: brokers deny topics
    interval: 1m
    input_series:
      - {series: 'opcua_broker_denied_topics{job="plant", instance="a", broker="cloud"}', values: 0 2x3}
      - {series: 'opcua_broker_denied_topics{job="plant", instance="a"}', values: 0 4x3}
    alert_rule_test:
      - {eval_time: 2m, alertname: Opcua2mqttBrokerDenies}
      - eval_time: 3m
        alertname: Opcua2mqttBrokerDenies
        exp_alerts:
          - exp_labels: {job: plant, instance: a, broker: cloud, severity: warning}
            exp_annotations:
              summary: The broker cloud denies a on 2 topics. Check its access rules.
          - exp_labels: {job: plant, instance: a, severity: warning}
            exp_annotations:
              summary: The broker denies a on 4 topics. Check its access rules.

  - name: messages wait
    interval: 1m
    input_series:
      - {series: 'opcua_outbox_oldest_age_seconds{job="plant", instance="a", broker="cloud"}', values: 0+60x6}
      - {series: 'opcua_outbox_oldest_age_seconds{job="plant", instance="a"}', values: 0+55x6}
    alert_rule_test:
      - {eval_time: 5m, alertname: Opcua2mqttBacklog}
      - eval_time: 6m
        alertname: Opcua2mqttBacklog
        exp_alerts:
          - exp_labels: {job: plant, instance: a, broker: cloud, severity: warning}
            exp_annotations:
              summary: The oldest message of a for the broker cloud has waited 6m 0s.
          - exp_labels: {job: plant, instance: a, severity: warning}
            exp_annotations:
              summary: The oldest message of a has waited 5m 30s.

  - name: one outbox nears its bound, and another's disk is full
    interval: 1m
    input_series:
      - {series: 'opcua_outbox_bytes{job="plant", instance="a"}', values: 80 80 81 81}
      - {series: 'opcua_outbox_max_bytes{job="plant", instance="a"}', values: 100x3}
      - {series: 'opcua_outbox_full{job="plant", instance="b"}', values: 0 0 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: Opcua2mqttOutboxFilling}
      - eval_time: 3m
        alertname: Opcua2mqttOutboxFilling
        exp_alerts:
          - exp_labels: {job: plant, instance: a, severity: critical}
            exp_annotations:
              summary: The outbox of a is full, or nearly. With no room, values are dropped.
          - exp_labels: {job: plant, instance: b, severity: critical}
            exp_annotations:
              summary: The outbox of b is full, or nearly. With no room, values are dropped.

  - name: a certificate has 30 days and 90 seconds left
    interval: 1m
    input_series:
      - series: 'opcua_certificate_expiry_timestamp_seconds{job="plant", instance="a", source="press", role="client"}'
        values: 2592090x2
    alert_rule_test:
      - {eval_time: 1m, alertname: Opcua2mqttCertificateExpiring}
      - eval_time: 2m
        alertname: Opcua2mqttCertificateExpiring
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, role: client, severity: warning}
            exp_annotations:
              summary: The client certificate of source press has under 30 days left.

  - name: edits are not in force
    interval: 1m
    input_series:
      - {series: 'opcua_config_rejected{job="plant", instance="a"}', values: 0 1x10}
      - {series: 'opcua_config_needs_restart{job="plant", instance="b"}', values: 0 2x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: Opcua2mqttConfigNotApplied}
      - eval_time: 11m
        alertname: Opcua2mqttConfigNotApplied
        exp_alerts:
          - exp_labels: {job: plant, instance: a, severity: warning}
            exp_annotations:
              summary: a refused an edit of its configuration, or needs a restart to apply it.
          - exp_labels: {job: plant, instance: b, severity: warning}
            exp_annotations:
              summary: b refused an edit of its configuration, or needs a restart to apply it.

  - name: a group stops while its source goes on, and another stops with its source
    interval: 1m
    input_series:
      - {series: 'opcua_group_streaming{job="plant", instance="a", source="press", group="fast"}', values: 1 0x5}
      - {series: 'opcua_source_state{job="plant", instance="a", source="press", state="streaming"}', values: 1x6}
      - {series: 'opcua_group_streaming{job="plant", instance="a", source="oven"}', values: 1 0x5}
      - {series: 'opcua_source_state{job="plant", instance="a", source="oven", state="streaming"}', values: 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: Opcua2mqttGroupDown}
      - eval_time: 4m
        alertname: Opcua2mqttGroupDown
        exp_alerts:
          - exp_labels: {job: plant, instance: a, source: press, group: fast, severity: warning}
            exp_annotations:
              summary: A group of source press, fast, is not being read. The status page says why.

  - name: the disk fails
    interval: 1m
    input_series:
      - {series: 'opcua_outbox_disk_error{job="plant", instance="a"}', values: 0 0 1 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: Opcua2mqttDiskError}
      - eval_time: 2m
        alertname: Opcua2mqttDiskError
        exp_alerts:
          - exp_labels: {job: plant, instance: a, severity: critical}
            exp_annotations:
              summary: The disk under the outbox of a fails. /readyz gives the error.
