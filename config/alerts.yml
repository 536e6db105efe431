groups:
  - name: poold
    rules:
      - alert: PooldPoolSaturated
        expr: >
          poold_pool_active_workers >= poold_pool_max_workers
          and poold_pool_queued_tasks >= 0.9 * poold_pool_queue_capacity
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} has had every worker busy and its queue nearly full for 10 minutes."
      - alert: PooldRejectingTasks
        expr: >
          rate(poold_pool_rejected_total[5m]) > 0
          or rate(poold_tasks_ended_total{state="discarded"}[5m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} is turning work away."
      - alert: PooldStoreFailing
        expr: poold_store_failing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "poold cannot write its store, so it refuses durable tasks. Is the disk full?"
      - alert: PooldNoLeader
        expr: max by (job) (poold_leading) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Every poold server stands by, so nothing starts. Is the database away?"
      - alert: PooldNodeLost
        expr: poold_node_state{state="lost"} == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Node {{ $labels.node }} is lost. Bring it back, or forget it with 'poolctl node remove'."
      - alert: PooldTasksFailing
        expr: >
          sum without (state) (increase(poold_tasks_ended_total{state=~"failed|timed_out"}[15m]))
          / sum without (state) (increase(poold_tasks_ended_total{state=~"succeeded|failed|timed_out"}[15m])) > 0.1
          and sum without (state) (increase(poold_tasks_ended_total{state=~"failed|timed_out"}[15m])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks of pool {{ $labels.pool }} are failing. See 'poolctl list --state failed,timed_out --since 1h --group-by reason'."
      # The scrape job's name must start with "poold".
      - alert: PooldDown
        expr: up{job=~"poold.*"} == 0 or absent(up{job=~"poold.*"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "poold{{ with $labels.instance }} at {{ . }}{{ end }} has not answered for 2 minutes."
