# Written by `make generated` from examples/prometheus-alerts.yml; do not edit.
# Alerting rules for nightly runs, for `rule_files` or the `spec` of a PrometheusRule.
groups:
  - name: kubevet
    rules:
      - alert: KubevetPromiseBroken
        expr: kubevet_scenario_result{result=~"failed|error"} == 1
        labels: {severity: warning}
        annotations:
          summary: '"{{ $labels.scenario }}" does not hold on {{ $labels.cluster }}.'

      - alert: KubevetFamilyNotChecked
        expr: kubevet_family_state{state="not checked"} == 1
        labels: {severity: warning}
        annotations:
          summary: The last run on {{ $labels.cluster }} did not check the family {{ $labels.family }}.

      # Such as by fail_on, or by a teardown that left something behind.
      - alert: KubevetRunFailed
        expr: >-
          kubevet_run_exit_status != 0
          unless on (cluster, cluster_uid) kubevet_scenario_result{result=~"failed|error"}
        labels: {severity: warning}
        annotations:
          summary: The last run on {{ $labels.cluster }} ended with status {{ $value }}.

      # A Pushgateway that restarts may forget a cluster, so its last run is remembered for a week.
      - alert: KubevetRunMissing
        expr: >-
          time() - max by (cluster) (max_over_time(kubevet_last_run_timestamp_seconds[7d]))
          > 27 * 3600
        labels: {severity: warning}
        annotations:
          summary: No run has reported on {{ $labels.cluster }} for over 27 hours.

      - alert: KubevetNoRuns
        expr: absent_over_time(kubevet_last_run_timestamp_seconds[7d])
        for: 27h
        labels: {severity: warning}
        annotations:
          summary: No run has reported on any cluster.
