apiVersion: v2
name: triage-graph
description: Looks for the cause of each alert, and reports it with the evidence.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
