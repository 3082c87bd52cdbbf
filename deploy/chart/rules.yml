groups:
  - name: triage-graph
    rules:
      # increase() cannot see a failure that came before a process's first scrape, so `unless … offset` catches a
      # counter that is new and already above zero.
      - alert: AgentTriageSchemaFailures
        expr: |
          sum by (job) (
            increase(agentops_triage_report_schema_failures_total[15m]) > 0
            or (agentops_triage_report_schema_failures_total > 0
                unless agentops_triage_report_schema_failures_total offset 15m)
          )
        labels:
          severity: warning
        annotations:
          summary: The model's report failed its schema twice, so a run was degraded.
          description: The run's trace names the attempt and the field. Run `triage doctor` to check the model.

      - alert: AgentTriageModelUnavailable
        expr: |
          sum by (job) (
            increase(agentops_triage_degraded_runs_total{reason="model_unavailable"}[15m]) > 0
            or (agentops_triage_degraded_runs_total{reason="model_unavailable"} > 0
                unless agentops_triage_degraded_runs_total{reason="model_unavailable"} offset 15m)
          )
        labels:
          severity: warning
        annotations:
          summary: The model did not answer, so runs carry only the rules analyst's report.
          description: Run `triage doctor` to check the model.

      - alert: AgentTriageUndelivered
        expr: sum by (job, destination) (increase(agentops_delivery_failures_total[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Reports have not been delivered for ten minutes. They are kept, and tried again.
          description: Run `triage doctor` to see what the destination answers.

      # Every process reports the same shared queue, hence max and not sum.
      - alert: AgentTriageBacklog
        expr: max by (job) (agentops_triage_queue_depth) > 20
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: More than 20 runs have been queued for five minutes.
          description: Add workers, raise AGENT_CONCURRENCY, or check how long the model takes.

      - alert: AgentTriageDown
        expr: absent(agentops_triage_report_schema_failures_total)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No triage process has been scraped for five minutes.
          description: Alerts are not being triaged, or Prometheus has lost its targets.
