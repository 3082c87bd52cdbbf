{{- $v := .Values }}
{{- if and (gt (int $v.replicas) 1) (not $v.redis.enabled) }}
  {{- fail "More than one replica needs redis.enabled=true, since SQLite's volume is one pod's." }}
{{- end }}
{{- $counts := dict "serve" $v.replicas }}
{{- if and $v.redis.enabled $v.workers }}{{ $_ := set $counts "worker" $v.workers }}{{ end }}
{{- $tokens := include "triage.tokensSecret" . }}
{{- $checksum := print (include "triage.settings" .) (include "triage.tokens" .) | sha256sum }}
{{- range $command, $count := $counts }}
{{- $name := eq $command "serve" | ternary $.Release.Name (print $.Release.Name "-worker") }}
{{- $selector := include "triage.selector" (list $ $command) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ $selector }}
spec:
  selector: {{ $selector }}
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{ $selector }}
spec:
  replicas: {{ $count }}
  # A version cannot read what a later one writes, so the old pods go first. Alertmanager sends again what they missed.
  strategy: { type: Recreate }
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
      annotations: {{ merge (dict "checksum/settings" $checksum) $v.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $.Release.Name }}
      enableServiceLinks: false
      # The drain, and time to send the last spans.
      terminationGracePeriodSeconds: {{ $v.settings.AGENT_DRAIN_TIMEOUT_S | default 30 | float64 | ceil | int | add 15 }}
      securityContext: {{ include "triage.podSecurity" 1000 }}
      {{- include "triage.placement" $ | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $selector }}
      containers:
        - name: triage
          image: {{ printf "%s:%s" $v.image.repository ($v.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: [{{ $command }}]
          envFrom:
            {{- range prepend $v.existingSecrets (print $.Release.Name "-settings") }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
          env:
            - name: SENDER_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ $tokens }}, key: sender }
            - name: OPERATOR_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ $tokens }}, key: operator }
            # The kubelet fills in the last from envFrom, so a team's own tokens are added to the chart's.
            - name: AGENT_API_TOKENS
              value: alertmanager:sender:$(SENDER_TOKEN),admin:operator:$(OPERATOR_TOKEN),$(AGENT_API_TOKENS)
            {{- if and $v.redis.enabled $v.redis.existingSecret }}
            - name: AGENT_REDIS_URL
              valueFrom:
                secretKeyRef: { name: {{ quote $v.redis.existingSecret }}, key: AGENT_REDIS_URL }
            {{- else if $v.redis.enabled }}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ $tokens }}, key: redis }
            - name: AGENT_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@{{ $.Release.Name }}-redis:6379
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson $v.resources }}
          securityContext: {{ include "triage.containerSecurity" $ }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if not $v.redis.enabled }}
            - { name: state, mountPath: /state }
            {{- end }}
            {{- if $v.data.configMap }}
            - { name: data, mountPath: /data, readOnly: true }
            {{- end }}
            {{- if $v.runbooks.configMap }}
            - { name: runbooks, mountPath: /data/runbooks, readOnly: true }
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 100Mi }
        {{- if not $v.redis.enabled }}
        - name: state
          persistentVolumeClaim: { claimName: {{ include "triage.claim" $ | quote }} }
        {{- end }}
        {{- range $volume := list "data" "runbooks" }}
        {{- with (get $v $volume).configMap }}
        - name: {{ $volume }}
          configMap: { name: {{ quote . }} }
        {{- end }}
        {{- end }}
{{- if gt (int $count) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $selector }}
{{- end }}
{{- end }}
