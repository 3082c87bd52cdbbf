{{- /* These go beside the Prometheus, whose own namespace is the one that it is surest to look in. */}}
{{- with and .Values.monitoring.scrape (include "triage.find" (list . "Prometheus") | fromJson) }}
{{- if $.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "triage.sharedName" $ }}
  namespace: {{ .metadata.namespace | quote }}
  labels: {{ include "triage.labelsFor" (list $ .spec.serviceMonitorSelector) }}
spec:
  # Servers and workers are one job, so that an alert on their shared queue fires once.
  jobLabel: app.kubernetes.io/instance
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace | quote }}]
  selector:
    matchLabels: {{ omit (include "triage.selector" (list $ "") | fromJson) "app.kubernetes.io/component" | toJson }}
  endpoints:
    - port: http
{{- end }}
{{- if $.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "triage.sharedName" $ }}
  namespace: {{ .metadata.namespace | quote }}
  labels: {{ include "triage.labelsFor" (list $ .spec.ruleSelector) }}
spec:
  {{- $.Files.Get "rules.yml" | nindent 2 }}
{{- end }}
{{- end }}

{{- $routing := include "triage.alertRouting" . | fromJson }}
{{- $sender := (include "triage.tokens" . | fromJson).sender }}
{{- $name := include "triage.sharedName" . }}
{{- range $namespace := $routing.namespaces }}
{{- $isOwn := eq $namespace $.Release.Namespace }}
{{- if not $isOwn }}
---
# An AlertmanagerConfig can name a Secret only in its own namespace.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-sender
  namespace: {{ $namespace | quote }}
data:
  sender: {{ required (printf "The key `sender` of the Secret %s cannot be read, and Alertmanager needs a copy in the namespace %s. Create it first; or, if Helm cannot see the cluster, install in that namespace." $.Values.tokens.existingSecret $namespace) $sender | quote }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{ include "triage.labelsFor" (list $ $routing.selector) }}
spec:
  route:
    receiver: triage
    groupBy: [alertname, cluster, namespace]
    groupWait: 10s
    groupInterval: 1m
    repeatInterval: 1h
    matchers:
      # A triage service in trouble cannot be the one to say so.
      - { name: alertname, matchType: "!~", value: AgentTriage.* }
  receivers:
    - name: triage
      webhookConfigs:
        - url: http://{{ $.Release.Name }}.{{ $.Release.Namespace }}.svc:8080/v1/alerts/alertmanager
          sendResolved: true
          maxAlerts: 5000
          httpConfig:
            authorization:
              type: Bearer
              credentials:
                name: {{ $isOwn | ternary (include "triage.tokensSecret" $) (print $name "-sender") }}
                key: sender
{{- end }}
