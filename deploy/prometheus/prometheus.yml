global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../chart/rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: triage
    # By DNS, so that every replica of a scaled worker is found.
    dns_sd_configs:
      - names: [triage, worker]
        type: A
        port: 8080
