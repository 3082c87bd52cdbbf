rule_files:
  - ../chart/rules.yml

tests:
  - name: the very first schema failure fires, and later clears
    interval: 1m
    input_series:
      - series: agentops_triage_report_schema_failures_total{job="triage",instance="a"}
        values: 0x29 1x30
    alert_rule_test:
      - { eval_time: 29m, alertname: AgentTriageSchemaFailures }
      - eval_time: 30m
        alertname: AgentTriageSchemaFailures
        exp_alerts: &schema-failures
          - exp_labels: { job: triage, severity: warning }
            exp_annotations:
              summary: The model's report failed its schema twice, so a run was degraded.
              description: The run's trace names the attempt and the field. Run `triage doctor` to check the model.
      - { eval_time: 46m, alertname: AgentTriageSchemaFailures }

  - name: a schema failure before the first scrape fires, and later clears
    interval: 1m
    input_series:
      - series: agentops_triage_report_schema_failures_total{job="triage",instance="a"}
        values: _x30 1x30
    alert_rule_test:
      - { eval_time: 30m, alertname: AgentTriageSchemaFailures, exp_alerts: *schema-failures }
      - { eval_time: 46m, alertname: AgentTriageSchemaFailures }

  - name: a restart is no failure
    interval: 1m
    input_series:
      - series: agentops_triage_report_schema_failures_total{job="triage",instance="a"}
        values: 3x29 0x30
    alert_rule_test:
      - { eval_time: 31m, alertname: AgentTriageSchemaFailures }

  - name: a model outage fires, and other degraded runs do not
    interval: 1m
    input_series:
      - series: agentops_triage_degraded_runs_total{job="triage",instance="a",reason="budget"}
        values: 0+1x60
      - series: agentops_triage_degraded_runs_total{job="triage",instance="a",reason="model_unavailable"}
        values: 0x29 1x30
    alert_rule_test:
      - { eval_time: 29m, alertname: AgentTriageModelUnavailable }
      - eval_time: 30m
        alertname: AgentTriageModelUnavailable
        exp_alerts:
          - exp_labels: { job: triage, severity: warning }
            exp_annotations:
              summary: The model did not answer, so runs carry only the rules analyst's report.
              description: Run `triage doctor` to check the model.

  - name: a lasting backlog fires, counted once however many processes report it
    interval: 1m
    input_series:
      - series: agentops_triage_queue_depth{job="triage",instance="a"}
        values: 15x9 40x10
      - series: agentops_triage_queue_depth{job="triage",instance="b"}
        values: 15x9 40x10
    alert_rule_test:
      - { eval_time: 14m, alertname: AgentTriageBacklog }
      - eval_time: 15m
        alertname: AgentTriageBacklog
        exp_alerts:
          - exp_labels: { job: triage, severity: warning }
            exp_annotations:
              summary: More than 20 runs have been queued for five minutes.
              description: Add workers, raise AGENT_CONCURRENCY, or check how long the model takes.

  - name: a destination that keeps failing fires, and one failure does not
    interval: 1m
    input_series:
      - series: agentops_delivery_failures_total{job="triage",destination="slack"}
        values: 0+1x20
      - series: agentops_delivery_failures_total{job="triage",destination="webhook"}
        values: 0 1x19
    alert_rule_test:
      - eval_time: 12m
        alertname: AgentTriageUndelivered
        exp_alerts:
          - exp_labels: { job: triage, destination: slack, severity: critical }
            exp_annotations:
              summary: Reports have not been delivered for ten minutes. They are kept, and tried again.
              description: Run `triage doctor` to see what the destination answers.

  - name: losing every process fires
    interval: 1m
    input_series:
      - series: agentops_triage_report_schema_failures_total{job="triage",instance="a"}
        values: 0x9 stale
    alert_rule_test:
      - { eval_time: 14m, alertname: AgentTriageDown }
      - eval_time: 15m
        alertname: AgentTriageDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No triage process has been scraped for five minutes.
              description: Alerts are not being triaged, or Prometheus has lost its targets.
