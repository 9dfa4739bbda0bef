# For `promtool test rules`. Each trouble begins after the second minute.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 15s
tests:
  - name: a healthy adapter with traffic, a quiet topic and a standby relay raises nothing
    interval: 15s
    input_series:
      - {series: 'fscd_adapter_joined{consumer="g"}', values: 1x8 0 1x20}
      - {series: 'fscd_adapter_lag{consumer="g",topic="busy",partition="0"}', values: 500x30}
      - {series: 'fscd_adapter_events_total{consumer="g",topic="busy",outcome="posted"}', values: 0+100x30}
      - {series: 'fscd_adapter_lag{consumer="g",topic="quiet",partition="0"}', values: 0x9 1 0x20}
      - {series: 'fscd_adapter_events_total{consumer="g",topic="quiet",outcome="posted"}', values: 0x10 1x20}
      - {series: 'fscd_adapter_lag{consumer="g",topic="paused",partition="0"}', values: 7x30}
      - {series: 'fscd_adapter_events_total{consumer="g",topic="paused",outcome="posted"}', values: 0x30}
      - {series: 'fscd_adapter_paused{consumer="g",topic="paused"}', values: 1x30}
      - {series: 'fscd_adapter_outbox_active{instance="a"}', values: 1x30}
      - {series: 'fscd_adapter_outbox_active{instance="b"}', values: 0x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[7m])', eval_time: 7m, exp_samples: []}

  - name: stuck money is known within a minute
    interval: 15s
    input_series:
      - {series: 'fscd_adapter_joined{consumer="g"}', values: 1x8 stale}
      - {series: 'fscd_adapter_parked_events{consumer="g",topic="t",state="dead"}', values: 0x8 2x8}
      - {series: 'fscd_adapter_system_up{system="fscd"}', values: 1x8 0x8}
      - {series: 'fscd_adapter_lag{consumer="g",topic="t",partition="0"}', values: 5x16}
      - {series: 'fscd_adapter_events_total{consumer="g",topic="t",outcome="posted"}', values: 0+10x8 80x8}
      - {series: 'fscd_adapter_outbox_active{instance="a"}', values: 1x8 stale}
      - {series: 'fscd_adapter_outbox_held_keys', values: 0x8 1x8}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m15s
        exp_samples:
          - {labels: '{alertname="FscdAdapterNotRunning"}', value: 1}
          - {labels: '{alertname="FscdAdapterDeadLetters"}', value: 1}
          - {labels: '{alertname="FscdAdapterSystemDown"}', value: 1}
          - {labels: '{alertname="FscdAdapterStalled"}', value: 1}
          - {labels: '{alertname="FscdAdapterOutboxNotRelayed"}', value: 1}
          - {labels: '{alertname="FscdAdapterOutboxRowHeld"}', value: 1}

  - name: an integrity service that has died is noticed, and so is a gap that stays
    interval: 1m
    input_series:
      - {series: 'fscd_adapter_joined{consumer="g"}', values: 1x20}
      - {series: 'fscd_adapter_integrity_last_check_timestamp_seconds', values: 0 60 120 stale}
      - {series: 'fscd_adapter_integrity_open_gaps{stage="never-processed"}', values: 0x2 1x18}
      - {series: 'fscd_adapter_integrity_open_gaps{stage="stuck"}', values: 0x2 1x18}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples:
          - {labels: '{alertname="FscdAdapterIntegrityCheckOverdue"}', value: 1}
          - {labels: '{alertname="FscdAdapterEventsMissing"}', value: 1}
