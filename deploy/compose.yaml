# The whole stack on one machine. Settings go in deploy/.env; see docs/deploy.md.
name: triage-graph

x-triage: &triage
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file:
    - path: .env
      required: false
  environment:
    AGENT_API_TOKENS: alertmanager:sender:${TRIAGE_SENDER_TOKEN:?set it in deploy/.env},on-call:operator:${TRIAGE_OPERATOR_TOKEN:?set it in deploy/.env}
    AGENT_REDIS_URL: redis://redis:6379
    AGENT_DATA_DIR: /data
    AGENT_DRAIN_TIMEOUT_S: "30"
    AGENT_ENTRYPOINT: ${AGENT_ENTRYPOINT:-workflow}
    AGENT_MODEL_PROVIDER: ${AGENT_MODEL_PROVIDER:-none}
    OPENAI_BASE_URL: ${OPENAI_BASE_URL:-http://ollama:11434/v1}
    AGENT_PROMETHEUS_URL: ${AGENT_PROMETHEUS_URL:-http://prometheus:9090}
    AGENT_JAEGER_URL: ${AGENT_JAEGER_URL:-http://127.0.0.1:16686}
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
  volumes:
    - ${TRIAGE_DATA_DIR:-./data}:/data:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  # Longer than the drain, so that runs in flight end or are handed on.
  stop_grace_period: 45s
  restart: unless-stopped
  depends_on:
    redis:
      condition: service_healthy

services:
  triage:
    <<: *triage
    command: [serve]
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *triage
    command: [worker]

  redis:
    image: redis:7.4.7-alpine
    # An alert is acknowledged, and an action begun, only after a write: that write must survive a power cut.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.11.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - ./chart/rules.yml:/etc/chart/rules.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    secrets: [sender_token]
    ports: ["127.0.0.1:9093:9093"]
    restart: unless-stopped

  ollama:
    image: ollama/ollama:0.12.3
    profiles: [ollama]
    environment:
      # Ollama silently cuts a prompt that is longer than its window.
      OLLAMA_CONTEXT_LENGTH: ${AGENT_CONTEXT_TOKENS:-4096}
    volumes: [ollama:/root/.ollama]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s
    restart: unless-stopped

  ollama-pull:
    image: ollama/ollama:0.12.3
    profiles: [ollama]
    command: [pull, "${AGENT_MODEL:-qwen3:4b-instruct}"]
    environment:
      OLLAMA_HOST: http://ollama:11434
    depends_on:
      ollama:
        condition: service_healthy

secrets:
  sender_token:
    environment: TRIAGE_SENDER_TOKEN

volumes:
  redis:
  prometheus:
  alertmanager:
  ollama:
