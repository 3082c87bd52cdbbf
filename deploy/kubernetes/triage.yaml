apiVersion: v1
kind: Service
metadata:
  name: triage
spec:
  selector:
    app.kubernetes.io/name: triage
  ports:
    - name: http
      port: 8080
      targetPort: http
---
# Each replica serves the API and is a worker too, so more replicas are more workers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: triage
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: triage
  template:
    metadata:
      labels:
        app.kubernetes.io/name: triage
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: triage
      enableServiceLinks: false
      # The pause before SIGTERM, AGENT_DRAIN_TIMEOUT_S, and time to send the last spans.
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: triage
      containers:
        - name: triage
          image: triage-graph
          args: [serve]
          envFrom:
            - configMapRef: { name: triage-settings }
            - secretRef: { name: triage }
          env:
            - name: AGENT_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379
          ports:
            - name: http
              containerPort: 8080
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
          lifecycle:
            # Requests keep arriving until every node has seen the pod leave the Service.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: data
          configMap: { name: triage-data }
        - name: tmp
          emptyDir: { sizeLimit: 100Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: triage
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: triage
