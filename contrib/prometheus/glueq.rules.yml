# Alerts for glueq's metrics. Name this file under rule_files in prometheus.yml.
groups:
  - name: glueq
    rules:
      - alert: BatchSchedulerNotAnswering
        expr: glueq_up == 0
        for: 5m
        annotations:
          summary: "The scheduler on {{ $labels.instance }} does not answer; run glueq check there."
      - alert: GlueqSnapshotStale
        # In an outage there is only the time of the attempt.
        expr: >-
          time() - (glueq_last_attempt_timestamp_seconds or glueq_snapshot_timestamp_seconds) > 600
        annotations:
          summary: "glueq snapshot has not run on {{ $labels.instance }} for ten minutes."
      - alert: GlueqMetricsMissing
        # A host that had them in the last day; failing that, their lack on every host.
        expr: >-
          (max_over_time(glueq_up[1d]) unless glueq_up) or absent_over_time(glueq_up[1d])
        for: 10m
        annotations:
          summary: "There are no metrics of glueq from {{ or $labels.instance \"any host\" }}."
      - alert: BatchNodesDown
        expr: glueq_cluster_nodes{state="down"} > 0
        for: 15m
        annotations:
          summary: "Nodes down: {{ $value }}. Run glueq nodes --state down on {{ $labels.instance }}."
      - alert: BatchQueueLeftProduction
        # Not for a queue that has been out of production for a week.
        expr: >-
          glueq_queue_status{status="Production"} == 0
          and max_over_time(glueq_queue_status{status="Production"}[7d]) == 1
        for: 5m
        annotations:
          summary: "The queue {{ $labels.queue }} on {{ $labels.instance }} has left Production."
      - alert: BatchLongWait
        expr: glueq_queue_longest_wait_seconds > 24 * 3600
        for: 15m
        annotations:
          summary: "A job in the queue {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}."
