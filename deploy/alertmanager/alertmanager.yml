route:
  receiver: triage
  group_by: [alertname, cluster, namespace]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 1h
  routes:
    # A triage service in trouble cannot be the one to say so.
    - matchers: ['alertname=~"AgentTriage.*"']
      receiver: on-call

receivers:
  - name: triage
    webhook_configs:
      - url: http://triage:8080/v1/alerts/alertmanager
        send_resolved: true
        http_config:
          authorization:
            credentials_file: /run/secrets/sender_token

  # Add your pager or chat here. Until then, these alerts show only in Alertmanager's own page.
  - name: on-call
