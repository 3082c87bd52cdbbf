apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-settings
data:
  {{- include "triage.settings" . | nindent 2 }}
{{- if not .Values.tokens.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "triage.tokensSecret" . }}
data: {{ include "triage.tokens" . }}
{{- end }}
