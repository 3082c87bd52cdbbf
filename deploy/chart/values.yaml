image:
  # No image is published yet, so build one and name it here; see docs/deploy.md.
  repository: triage-graph
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Any setting of .env.example, by its name; they are kept in a Secret. These beat what the values below would set.
settings: {}
# Secrets of yours whose keys are settings, such as AGENT_SLACK_WEBHOOK_URL. These beat all the rest, except that
# AGENT_API_TOKENS adds to the chart's own tokens.
existingSecrets: []

tokens:
  # A Secret with the keys `sender`, `operator` and `redis`. Empty generates one, and keeps it across upgrades. Argo CD
  # and `helm template` cannot see the cluster, so they need this, or each rendering has new tokens.
  existingSecret: ""

model:
  # none, openai-compatible or gemini.
  provider: none
  name: ""
  url: ""
  apiKey: ""

slack:
  # An incoming webhook; or else the app's tokens and its channel.
  webhookUrl: ""
  botToken: ""
  appToken: ""
  channel: ""

# Single sign-on. It needs `ingress.host`, or AGENT_PUBLIC_URL in `settings`.
oidc:
  issuer: ""
  clientId: ""
  clientSecret: ""
  # From a group to its role, such as { sre: operator, developers: reader }.
  roles: {}

ingress:
  # Set it to have an Ingress. Links in reports then lead to https://HOST.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# ConfigMaps of yours: one with runbooks, and one with the data folder's own files, such as services.yaml.
runbooks:
  configMap: ""
data:
  configMap: ""

# The volume of the store, which is SQLite's or Redis's. Uninstalling leaves it.
storage:
  size: 5Gi
  # Empty is the cluster's default class.
  className: ""
  existingClaim: ""

redis:
  # Makes Redis the store, which lets several processes share the work. What SQLite held is not carried over.
  enabled: false
  # A Secret with the key AGENT_REDIS_URL, for a Redis of your own. Empty runs one.
  existingSecret: ""
  image: redis:7.4.7-alpine
  # Past this, writes are refused, which is better than being killed at the container's limit.
  maxMemory: 512mb
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 1Gi }

# Processes that serve the API and work too. More than one needs Redis.
replicas: 1
# Processes that only work. They run only with Redis.
workers: 2

# The Prometheus Operator's objects, each added only where its kind exists.
monitoring:
  # Narrows the search for the Prometheus and the Alertmanager to one namespace.
  namespace: ""
  # The ServiceMonitor and the alert rules.
  scrape: true
  # The AlertmanagerConfig that sends alerts here.
  receiveAlerts: true
  # Added to the labels that the Prometheus and the Alertmanager are seen to select by.
  labels: {}

resources:
  requests: { cpu: 250m, memory: 384Mi }
  limits: { cpu: "2", memory: 2Gi }
nodeSelector: {}
tolerations: []
# For a Prometheus that has no operator.
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
serviceAccountAnnotations: {}
