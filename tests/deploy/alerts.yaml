# For `promtool test rules`. Each rule gets a sick series, and a healthy one beside it.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="glovebox", instance="sick"}', values: 0x90 }
      - { series: 'up{job="glovebox", instance="restarted"}', values: 1x79 0 1x9 }
      - { series: 'up{job="other", instance="sick"}', values: 0x90 }
      - { series: 'glovebox_ready{instance="sick"}', values: 0x90 }
      - { series: 'glovebox_ready{instance="draining"}', values: 1x74 0x15 }
      - { series: 'glovebox_errors_total{instance="sick", reason="SANDBOX_FAILED"}', values: 0+1x90 }
      - { series: 'glovebox_errors_total{instance="once", reason="SANDBOX_FAILED"}', values: 0x72 1x17 }
      - { series: 'glovebox_errors_total{instance="misused", reason="INVALID_ARGUMENT"}', values: 0+99x90 }
      - { series: 'glovebox_errors_total{job="sick", reason="QUEUE_FULL"}', values: 0+60x90 }
      - { series: 'glovebox_errors_total{job="well", reason="QUEUE_FULL"}', values: 0+1x90 }
      - { series: 'glovebox_queue_wait_seconds_bucket{job="sick", le="5"}', values: 0+5x90 }
      - { series: 'glovebox_queue_wait_seconds_bucket{job="sick", le="10"}', values: 0+10x90 }
      - { series: 'glovebox_queue_wait_seconds_bucket{job="sick", le="+Inf"}', values: 0+10x90 }
      - { series: 'glovebox_queue_wait_seconds_bucket{job="well", le="5"}', values: 0+10x90 }
      - { series: 'glovebox_queue_wait_seconds_bucket{job="well", le="+Inf"}', values: 0+10x90 }
      - { series: 'glovebox_certificate_expiry_timestamp_seconds{instance="sick"}', values: 172800x90 }
      - { series: 'glovebox_certificate_expiry_timestamp_seconds{instance="well"}', values: 345600x90 }
      - { series: 'glovebox_image_created_timestamp_seconds{instance="sick"}', values: -2700000x90 }
      - { series: 'glovebox_image_created_timestamp_seconds{instance="well"}', values: -700000x90 }
    promql_expr_test:
      - expr: count by (alertname, instance, job) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { value: 1, labels: '{alertname="GloveboxDown", instance="sick", job="glovebox"}' }
          - { value: 1, labels: '{alertname="GloveboxNotReady", instance="sick"}' }
          - { value: 1, labels: '{alertname="GloveboxFailing", instance="sick"}' }
          - { value: 1, labels: '{alertname="GloveboxFull", job="sick"}' }
          - { value: 1, labels: '{alertname="GloveboxQueueSlow", job="sick"}' }
          - { value: 1, labels: '{alertname="GloveboxCertificateExpiring", instance="sick"}' }
          - { value: 1, labels: '{alertname="GloveboxImageOld", instance="sick"}' }
