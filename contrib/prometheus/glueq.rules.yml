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
        expr: time() - glueq_snapshot_timestamp_seconds > 600
        annotations:
          summary: "glueq snapshot has not run on {{ $labels.instance }} for ten minutes."
