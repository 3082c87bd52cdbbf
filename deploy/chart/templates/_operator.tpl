{{/*
The cluster's Prometheus or Alertmanager, as JSON; {} if there is none. Takes (list $ KIND). Of several, it is
kube-prometheus-stack's. Where the cluster cannot be seen, as with `helm template`, it is that stack as usually installed.
*/}}
{{- define "triage.find" -}}
{{- $ := first . }}
{{- $found := dict }}
{{- if $.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" (last .)) }}
  {{- if lookup "v1" "Namespace" "" "kube-system" }}
    {{- range (lookup "monitoring.coreos.com/v1" (last .) $.Values.monitoring.namespace "").items }}
      {{- if or (not $found) (eq (dig "metadata" "labels" "app.kubernetes.io/part-of" "" .) "kube-prometheus-stack") }}
        {{- $found = . }}
      {{- end }}
    {{- end }}
  {{- else }}
    {{- $usual := dict "matchLabels" (dict "release" "kube-prometheus-stack") }}
    {{- $found = dict "metadata" (dict "namespace" ($.Values.monitoring.namespace | default "monitoring")) "spec" (dict "serviceMonitorSelector" $usual "ruleSelector" $usual) }}
  {{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* The stack gives its Prometheus a Service of the same name. The operator's own is shared by all in the namespace. */}}
{{- define "triage.prometheusUrl" -}}
{{- with include "triage.find" (list . "Prometheus") | fromJson }}
  {{- $address := printf "%s.%s.svc:9090" (.spec.serviceName | default "prometheus-operated") .metadata.namespace }}
  {{- with and .metadata.name (lookup "v1" "Service" .metadata.namespace .metadata.name) }}
    {{- $address = printf "%s.%s.svc:%v" .metadata.name .metadata.namespace (first .spec.ports).port }}
  {{- end }}
  {{- print "http://" $address (.spec.routePrefix | default "" | trimSuffix "/") }}
{{- end }}
{{- end }}

{{/* Labels that a selector of the operator's matches. Takes (list $ SELECTOR). */}}
{{- define "triage.labelsFor" -}}
{{- $selector := last . | default dict }}
{{- $labels := merge (dict) (first .).Values.monitoring.labels ($selector.matchLabels | default dict) }}
{{- range $selector.matchExpressions }}
  {{- if and (has .operator (list "In" "Exists")) (not (hasKey $labels .key)) }}
    {{- $_ := set $labels .key (.values | default (list "true") | first) }}
  {{- end }}
{{- end }}
{{- toJson $labels }}
{{- end }}

{{/*
Where AlertmanagerConfigs go, as JSON: {namespaces, selector, reachesAll}, or {} for nowhere. Unless the Alertmanager's
matcher strategy says otherwise, the operator lets each have only the alerts of its own namespace. Then every namespace needs one.
*/}}
{{- define "triage.alertRouting" -}}
{{- $routing := dict }}
{{- $isWanted := and .Values.monitoring.receiveAlerts (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1alpha1/AlertmanagerConfig") }}
{{- with and $isWanted (include "triage.find" (list . "Alertmanager") | fromJson) }}
  {{- include "triage.checkPaging" . }}
  {{- if and .metadata.name (not (hasKey .spec "alertmanagerConfigSelector")) }}
    {{- fail (printf "The Alertmanager %s/%s takes no AlertmanagerConfig. Give it an alertmanagerConfigSelector, or set monitoring.receiveAlerts=false." .metadata.namespace .metadata.name) }}
  {{- end }}
  {{- $reachesAll := ne (dig "alertmanagerConfigMatcherStrategy" "type" "OnNamespace" .spec) "OnNamespace" }}
  {{- $namespaces := list .metadata.namespace }}
  {{- if and (not $reachesAll) (hasKey .spec "alertmanagerConfigNamespaceSelector") }}
    {{- range (lookup "v1" "Namespace" "" "").items }}
      {{- if not .metadata.deletionTimestamp }}{{ $namespaces = append $namespaces .metadata.name }}{{ end }}
    {{- end }}
  {{- end }}
  {{- $routing = dict "alertmanager" (pick .metadata "name" "namespace") "namespaces" (uniq $namespaces) "selector" .spec.alertmanagerConfigSelector "reachesAll" $reachesAll }}
{{- end }}
{{- toJson $routing }}
{{- end }}

{{/*
Alertmanager uses its top route's receiver only for alerts that no route below has matched, even one with `continue`.
Ours matches nearly all, so a pager that is reached only that way would fall silent. Takes the Alertmanager.
*/}}
{{- define "triage.checkPaging" -}}
{{- $config := dict }}
{{- if dig "alertmanagerConfiguration" "name" "" .spec }}
  {{- $config = (lookup "monitoring.coreos.com/v1alpha1" "AlertmanagerConfig" .metadata.namespace .spec.alertmanagerConfiguration.name).spec | default dict }}
{{- else if .metadata.name }}
  {{- $secret := lookup "v1" "Secret" .metadata.namespace (.spec.configSecret | default (print "alertmanager-" .metadata.name)) }}
  {{- $config = dig "data" "alertmanager.yaml" "" $secret | b64dec | fromYaml }}
{{- end }}
{{- $route := $config.route | default dict }}
{{- $hasCatchAll := false }}
{{- range $route.routes }}{{ if not (or .matchers .match .match_re) }}{{ $hasCatchAll = true }}{{ end }}{{ end }}
{{- range $config.receivers }}
  {{- if and (not $hasCatchAll) (eq (toString .name) (toString $route.receiver)) (omit . "name" | values | compact) }}
    {{- fail (printf "Alertmanager's default receiver %q would no longer get the alerts that are sent to triage-graph. End its `routes` with `- receiver: %s`, or set monitoring.receiveAlerts=false." .name .name) }}
  {{- end }}
{{- end }}
{{- end }}
