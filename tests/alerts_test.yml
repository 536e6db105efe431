rule_files:
  - ../config/alerts.yml
tests:
  - interval: 1m
    input_series:
      - { series: 'poold_pool_active_workers{pool="full"}', values: "4x20" }
      - { series: 'poold_pool_max_workers{pool="full"}', values: "4x20" }
      - { series: 'poold_pool_queued_tasks{pool="full"}', values: "95x20" }
      - { series: 'poold_pool_queue_capacity{pool="full"}', values: "100x20" }
      - { series: 'poold_pool_rejected_total{pool="full"}', values: "0+3x20" }
      - { series: 'poold_pool_active_workers{pool="busy"}', values: "4x20" }
      - { series: 'poold_pool_max_workers{pool="busy"}', values: "4x20" }
      - { series: 'poold_pool_queued_tasks{pool="busy"}', values: "5x20" }
      - { series: 'poold_pool_queue_capacity{pool="busy"}', values: "100x20" }
      - { series: 'poold_pool_rejected_total{pool="busy"}', values: "7x20" }
    alert_rule_test:
      - eval_time: 15m
        alertname: PooldPoolSaturated
        exp_alerts:
          - exp_labels: { severity: warning, pool: full }
            exp_annotations:
              summary: "Pool full has had every worker busy and its queue nearly full for 10 minutes."
      - eval_time: 15m
        alertname: PooldRejectingTasks
        exp_alerts:
          - exp_labels: { severity: warning, pool: full }
            exp_annotations:
              summary: "Pool full is turning work away."
  - interval: 1m
    input_series:
      - { series: 'poold_node_state{node="gone",state="lost"}', values: "1x5" }
      - { series: 'poold_node_state{node="left",state="stopped"}', values: "1x5" }
      - { series: 'poold_node_state{node="back",state="lost"}', values: "1 1 stale" }
    alert_rule_test:
      - eval_time: 4m
        alertname: PooldNodeLost
        exp_alerts:
          - exp_labels: { severity: warning, node: gone, state: lost }
            exp_annotations:
              summary: "Node gone is lost. Bring it back, or forget it with 'poolctl node remove'."
  - interval: 1m
    input_series:
      - { series: 'poold_leading{job="led",instance="a"}', values: "1x5" }
      - { series: 'poold_leading{job="led",instance="b"}', values: "0x5" }
      - { series: 'poold_leading{job="adrift",instance="c"}', values: "0x5" }
    alert_rule_test:
      - eval_time: 4m
        alertname: PooldNoLeader
        exp_alerts:
          - exp_labels: { severity: critical, job: adrift }
            exp_annotations:
              summary: "Every poold server stands by, so nothing starts. Is the database away?"
  - interval: 1m
    input_series:
      - { series: 'poold_tasks_ended_total{pool="bad",state="succeeded"}', values: "0+6x30" }
      - { series: 'poold_tasks_ended_total{pool="bad",state="failed"}', values: "0+1x30" }
      - { series: 'poold_tasks_ended_total{pool="bad",state="timed_out"}', values: "0+1x30" }
      - { series: 'poold_tasks_ended_total{pool="bad",state="cancelled"}', values: "0+100x30" }
      - { series: 'poold_tasks_ended_total{pool="busy",state="succeeded"}', values: "0+100x30" }
      - { series: 'poold_tasks_ended_total{pool="busy",state="failed"}', values: "0+1x30" }
      - { series: 'poold_tasks_ended_total{pool="quiet",state="succeeded"}', values: "0x30" }
      - { series: 'poold_tasks_ended_total{pool="quiet",state="failed"}', values: "0x15 1x15" }
    alert_rule_test:
      - eval_time: 25m
        alertname: PooldTasksFailing
        exp_alerts:
          - exp_labels: { severity: warning, pool: bad }
            exp_annotations:
              summary: "25% of the tasks of pool bad are failing. See 'poolctl list --state failed,timed_out --since 1h --group-by reason'."
  - interval: 1m
    input_series:
      - { series: 'up{job="poold",instance="gone"}', values: "1 0x5" }
      - { series: 'up{job="poold",instance="restarted"}', values: "1 1 1 0 1 1" }
      - { series: 'up{job="other",instance="gone"}', values: "0x5" }
    alert_rule_test:
      - eval_time: 4m
        alertname: PooldDown
        exp_alerts:
          - exp_labels: { severity: critical, job: poold, instance: gone }
            exp_annotations:
              summary: "poold at gone has not answered for 2 minutes."
  - interval: 1m
    input_series:
      - { series: 'up{job="other",instance="here"}', values: "1x5" }
    alert_rule_test:
      - eval_time: 4m
        alertname: PooldDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "poold has not answered for 2 minutes."
