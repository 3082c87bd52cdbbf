apiVersion: v1
kind: Namespace
metadata:
  name: triage
  labels:
    pod-security.kubernetes.io/enforce: restricted
