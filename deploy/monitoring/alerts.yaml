# Prometheus alerting rules. They expect the scrape jobs' names to begin with `glovebox`.
groups:
  - name: glovebox
    rules:
      - alert: GloveboxDown
        expr: up{job=~"glovebox.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: GloveboxNotReady
        expr: glovebox_ready == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} takes no calls; on an executor, check its Docker engine"

      - alert: GloveboxFailing
        expr: >-
          sum by (instance, reason)
          (increase(glovebox_errors_total{reason=~"AUDIT_.*|ENGINE_.*|IMAGE_MISSING|INTERNAL|SANDBOX_.*|WORKER_.*"}[10m])) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Calls to {{ $labels.instance }} keep failing with {{ $labels.reason }}"

      - alert: GloveboxFull
        expr: sum by (job) (rate(glovebox_errors_total{reason=~"MEMORY_FULL|QUEUE_.*"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} turns calls away; add replicas"

      - alert: GloveboxQueueSlow
        expr: histogram_quantile(0.95, sum by (job, le) (rate(glovebox_queue_wait_seconds_bucket[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One call in twenty waits over 5 s for a slot in {{ $labels.job }}"

      - alert: GloveboxCertificateExpiring
        expr: glovebox_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within three days"

      - alert: GloveboxImageOld
        expr: time() - glovebox_image_created_timestamp_seconds > 30 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.language }} image on {{ $labels.instance }} is over 30 days old"
