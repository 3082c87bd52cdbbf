# A patch for the ConfigMap argocd-notifications-cm; see docs/changes.md.
data:
  service.webhook.triage: |
    url: http://triage.triage.svc:8080/v1/changes/argocd
    headers:
      - { name: Content-Type, value: application/json }
      - { name: Authorization, value: Bearer $triage-token }
  # A sync that waits for a broken release to become healthy may never end, so it is also sent after a minute.
  trigger.on-triage: |
    - when: app.status?.operationState?.syncResult != nil and app.status.operationState.phase in ['Succeeded', 'Failed', 'Error']
      oncePer: app.status?.operationState?.startedAt
      send: [triage]
    - when: app.status?.operationState?.syncResult != nil and app.status.operationState.phase == 'Running' and time.Now().Sub(time.Parse(app.status.operationState.startedAt)).Minutes() >= 1
      oncePer: app.status?.operationState?.startedAt
      send: [triage]
  # Asking for the commit of a chart, or of an application with several sources, would fail the whole notification.
  template.triage: |
    webhook:
      triage:
        method: POST
        body: |
          {{- $revision := .app.status.operationState.syncResult.revision | default "" -}}
          {
            "application": {{ toJson .app.metadata.name }},
            "labels": {{ toJson .app.metadata.labels }},
            "destination": {{ toJson .app.spec.destination }},
            {{- if regexMatch "^[0-9a-f]{40}$" $revision }}
            "commit": {{ toJson (call .repo.GetCommitMetadata $revision) }},
            {{- end }}
            "operationState": {{ toJson .app.status.operationState }}
          }
