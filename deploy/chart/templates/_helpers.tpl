{{/* For objects outside the release's namespace, where two releases of one name would meet. */}}
{{- define "triage.sharedName" -}}
{{ list .Release.Name .Release.Namespace | uniq | join "-" }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "triage.selector" -}}
{{ dict "app.kubernetes.io/name" "triage-graph" "app.kubernetes.io/instance" (first .).Release.Name "app.kubernetes.io/component" (last .) | toJson }}
{{- end }}

{{- define "triage.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" .Release.Name) }}
{{- end }}

{{/* The data of that Secret. It is worked out once, since new tokens are random. */}}
{{- define "triage.tokens" -}}
{{- if not (hasKey .Values.tokens "data") }}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace (include "triage.tokensSecret" .)).data | default dict }}
  {{- if not .Values.tokens.existingSecret }}
    {{- range list "sender" "operator" "redis" }}
      {{- $_ := set $data . (get $data . | default (randAlphaNum 40 | b64enc)) }}
    {{- end }}
  {{- end }}
  {{- $_ := set .Values.tokens "data" $data }}
{{- end }}
{{- toJson .Values.tokens.data }}
{{- end }}

{{- define "triage.settings" -}}
{{- $v := .Values }}
{{- $roles := list }}
{{- range $group, $role := $v.oidc.roles }}{{ $roles = append $roles (printf "%s=%s" $group $role) }}{{ end }}
{{- $wanted := dict
  "AGENT_KUBECONFIG" "in-cluster"
  "AGENT_DRAIN_TIMEOUT_S" "30"
  "AGENT_PROMETHEUS_URL" (include "triage.prometheusUrl" .)
  "AGENT_DATA_DIR" (and (or $v.data.configMap $v.runbooks.configMap) "/data")
  "AGENT_PUBLIC_URL" (and $v.ingress.host (print "https://" $v.ingress.host))
  "AGENT_MODEL_PROVIDER" $v.model.provider
  "AGENT_MODEL" $v.model.name
  (eq $v.model.provider "gemini" | ternary "AGENT_GEMINI_BASE_URL" "OPENAI_BASE_URL") $v.model.url
  (eq $v.model.provider "gemini" | ternary "GOOGLE_API_KEY" "OPENAI_API_KEY") $v.model.apiKey
  "AGENT_SLACK_WEBHOOK_URL" $v.slack.webhookUrl
  "AGENT_SLACK_BOT_TOKEN" $v.slack.botToken
  "AGENT_SLACK_APP_TOKEN" $v.slack.appToken
  "AGENT_SLACK_CHANNEL" $v.slack.channel
  "AGENT_OIDC_ISSUER" $v.oidc.issuer
  "AGENT_OIDC_CLIENT_ID" $v.oidc.clientId
  "AGENT_OIDC_CLIENT_SECRET" $v.oidc.clientSecret
  "AGENT_OIDC_ROLES" (join "," $roles)
}}
{{- range $name, $value := $v.settings }}
  {{- $_ := set $wanted $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- /* The pods add their own tokens to this one, so it must exist. Any other that is empty is left unset. */}}
{{- $data := dict "AGENT_API_TOKENS" "" }}
{{- range $name, $value := $wanted }}{{ if $value }}{{ $_ := set $data $name (b64enc $value) }}{{ end }}{{ end }}
{{- toYaml $data }}
{{- end }}

{{- define "triage.claim" -}}
{{ .Values.storage.existingClaim | default (printf "%s-%s" .Release.Name (.Values.redis.enabled | ternary "redis" "state")) }}
{{- end }}

{{/* What the "restricted" level asks of a pod. Takes the user's id. */}}
{{- define "triage.podSecurity" -}}
{{ dict "runAsNonRoot" true "runAsUser" . "runAsGroup" 1000 "fsGroup" 1000 "seccompProfile" (dict "type" "RuntimeDefault") | toJson }}
{{- end }}

{{- define "triage.containerSecurity" -}}
{ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
{{- end }}

{{- define "triage.placement" -}}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
