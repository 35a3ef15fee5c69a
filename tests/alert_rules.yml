# Each rule of examples/watch/alerts.yml, at a time when it must be silent and at one when it must fire.
rule_files: [../examples/watch/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="spyhop",instance="w"}', values: 1 0x10}
    alert_rule_test:
      - {alertname: SpyhopNotScraped, eval_time: 4m}
      - alertname: SpyhopNotScraped
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: spyhop, instance: w}
            exp_annotations: {summary: "spyhop watch on w does not answer, so nothing is watching HBase"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_recording_failed{instance="w"}', values: 0 0 1}
    alert_rule_test:
      - {alertname: SpyhopCannotRecord, eval_time: 1m}
      - alertname: SpyhopCannotRecord
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: w}
            exp_annotations: {summary: "spyhop watch on w could not write the last incident to its folder"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_up{instance="w"}', values: 1 0 1 0x5}
    alert_rule_test:
      - {alertname: HBaseMasterUnreachable, eval_time: 3m}
      - alertname: HBaseMasterUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: w}
            exp_annotations: {summary: "No HBase master answers w; spyhop doctor says which hop fails"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_server_up{server="a",role="regionserver"}', values: 1 0x5}
      - {series: 'spyhop_server_up{server="m",role="master"}', values: 0x6}
    alert_rule_test:
      - {alertname: HBaseServerUnreachable, eval_time: 1m}
      - alertname: HBaseServerUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, server: a, role: regionserver}
            exp_annotations: {summary: "a does not answer, and its regions have not been opened elsewhere"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_servers{state="dead"}', values: 0 2x20}
      - {series: 'spyhop_servers{state="live"}', values: 3x21}
    alert_rule_test:
      - {alertname: HBaseDeadServers, eval_time: 10m}
      - alertname: HBaseDeadServers
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, state: dead}
            exp_annotations: {summary: "The master lists dead servers (2); spyhop check names them"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_verdict{server="a",cause="heavy scans"}', values: 0 0 1 1 0 1 1 0 1 1}
      - {series: 'spyhop_verdict{server="b",cause="hot row"}', values: 0 0 1 0x7}
      - {series: 'spyhop_verdict{server="c",cause="down"}', values: 1x9}
    alert_rule_test:
      - {alertname: HBaseServerStalled, eval_time: 3m}
      - alertname: HBaseServerStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, server: a, cause: heavy scans}
            exp_annotations: {summary: "a is stalled: heavy scans"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_queue_wait_max_seconds{server="a"}', values: 0.3 0.3 5}
    alert_rule_test:
      - {alertname: HBaseSurge, eval_time: 1m}
      - alertname: HBaseSurge
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, server: a}
            exp_annotations: {summary: "Calls waited 5s on a; spyhop report says for whom"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_queue_full_max{server="a"}', values: 0 0 0 1}
    alert_rule_test:
      - {alertname: HBaseQueueRefusesCalls, eval_time: 1m}
      - alertname: HBaseQueueRefusesCalls
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, server: a}
            exp_annotations: {summary: "The queue of a has been full, and has refused calls"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_regions_in_transition', values: 3x5 0 1x20}
    alert_rule_test:
      - {alertname: HBaseRegionsInTransition, eval_time: 18m}
      - alertname: HBaseRegionsInTransition
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Regions have been in transition for 15 minutes; spyhop check says whether one is stuck"}

  - interval: 1m
    input_series:
      - {series: 'spyhop_balancer_on', values: 1 0x400}
    alert_rule_test:
      - {alertname: HBaseBalancerOff, eval_time: 5h}
      - alertname: HBaseBalancerOff
        eval_time: 6h2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "HBase's balancer has been off for six hours"}
