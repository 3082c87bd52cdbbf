{{- $hasOwnRedis := and .Values.redis.enabled (not .Values.redis.existingSecret) }}
{{- if and (or $hasOwnRedis (not .Values.redis.enabled)) (not .Values.storage.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "triage.claim" . }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.storage.size }} }
{{- end }}
{{- if $hasOwnRedis }}
{{- $selector := include "triage.selector" (list . "redis") }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-redis
spec:
  selector: {{ $selector }}
  ports:
    - { name: redis, port: 6379 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-redis
spec:
  serviceName: {{ .Release.Name }}-redis
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{ include "triage.podSecurity" 999 }}
      {{- include "triage.placement" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          # An alert is acknowledged, and an action begun, only after a write: that write must survive a power cut.
          args: [redis-server, --requirepass, $(REDISCLI_AUTH), --appendonly, "yes", --appendfsync, always,
            --maxmemory, {{ quote .Values.redis.maxMemory }}, --maxmemory-policy, noeviction]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: {{ include "triage.tokensSecret" . }}, key: redis }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli ping | grep -q PONG"]
          livenessProbe:
            tcpSocket: { port: redis }
          resources: {{ toJson .Values.redis.resources }}
          securityContext: {{ include "triage.containerSecurity" . }}
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: {{ include "triage.claim" . | quote }} }
{{- end }}
