# Prometheus's alert rules for `spyhop watch --listen`. They expect its scrape job to be named spyhop.
groups:
  - name: spyhop
    rules:
      - alert: SpyhopNotScraped
        expr: up{job="spyhop"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "spyhop watch on {{ $labels.instance }} does not answer, so nothing is watching HBase"

      - alert: SpyhopCannotRecord
        expr: spyhop_recording_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "spyhop watch on {{ $labels.instance }} could not write the last incident to its folder"

      - alert: HBaseMasterUnreachable
        expr: spyhop_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No HBase master answers {{ $labels.instance }}; spyhop doctor says which hop fails"

      - alert: HBaseServerUnreachable
        expr: spyhop_server_up{role="regionserver"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.server }} does not answer, and its regions have not been opened elsewhere"

      - alert: HBaseDeadServers
        expr: spyhop_servers{state="dead"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The master lists dead servers ({{ $value }}); spyhop check names them"

      # The average keeps a verdict that comes and goes from starting the wait anew.
      - alert: HBaseServerStalled
        expr: avg_over_time(spyhop_verdict{cause!~"down|paused"}[2m]) >= 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.server }} is stalled: {{ $labels.cause }}"

      # This one sees a surge that began and ended between two scrapes.
      - alert: HBaseSurge
        expr: spyhop_queue_wait_max_seconds > 2
        labels: {severity: warning}
        annotations:
          summary: "Calls waited {{ $value | humanizeDuration }} on {{ $labels.server }}; spyhop report says for whom"

      - alert: HBaseQueueRefusesCalls
        expr: spyhop_queue_full_max == 1
        labels: {severity: critical}
        annotations:
          summary: "The queue of {{ $labels.server }} has been full, and has refused calls"

      - alert: HBaseRegionsInTransition
        expr: spyhop_regions_in_transition > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Regions have been in transition for 15 minutes; spyhop check says whether one is stuck"

      - alert: HBaseBalancerOff
        expr: spyhop_balancer_on == 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "HBase's balancer has been off for six hours"
