# Has Flux tell triage-graph what it applies; see docs/changes.md.
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata:
  name: triage
  namespace: flux-system
spec:
  type: generic-hmac
  address: http://triage.triage.svc:8080/v1/changes/flux
  # Its key `token` holds the same text as AGENT_FLUX_WEBHOOK_SECRET.
  secretRef: { name: triage-webhook }
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata:
  name: triage
  namespace: flux-system
spec:
  providerRef: { name: triage }
  eventSeverity: info
  # These are the objects in flux-system. Add entries with a `namespace` for those elsewhere.
  eventSources:
    - { kind: Kustomization, name: "*" }
    - { kind: HelmRelease, name: "*" }
  # Flux's events name no repository, so links need this. With several clusters, add `cluster` and `env`.
  # eventMetadata:
  #   repository: https://github.com/example/fleet
