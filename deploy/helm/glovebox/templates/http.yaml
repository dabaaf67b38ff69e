{{- if (.Values.http).enabled }}
{{- $this := list $ "http" }}
{{- $http := .Values.http }}
{{- $postgres := $http.postgres.urlFile }}
{{- if not .Values.executor.enabled }}
{{- fail "http.enabled needs executor.enabled" }}
{{- end }}
{{- if not $http.config }}
{{- fail "set http.config to at least a [tokens.NAME] table, or [anonymous]" }}
{{- end }}
{{- if and (gt (int $http.replicas) 1) (not $postgres) }}
{{- fail "http.replicas above 1 needs PostgreSQL, because replicas cannot share SQLite: set http.postgres.urlFile" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $http.replicas }}
  {{- if $postgres }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- else }}
  # One process at a time may open the SQLite store.
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels:
      {{- include "glovebox.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "glovebox.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "glovebox.pod" $ | nindent 6 }}
      securityContext: { fsGroup: 65532 }
      containers:
        - {{- include "glovebox.container" $this | nindent 10 }}
          ports:
            - { name: http, containerPort: 2358 }
            - { name: telemetry, containerPort: 9090 }
          {{- if $postgres }}
          # Time for the pod's address to leave the Service before its port closes.
          lifecycle: { preStop: { exec: { command: [sleep, "10"] } } }
          {{- end }}
          env:
            {{- include "glovebox.env" $this | nindent 12 }}
            {{- $executor := list $ "executor" }}
            - name: GLOVEBOX_HTTP__EXECUTOR__ADDRESS
              value: "{{ include "glovebox.name" $executor }}.{{ include "glovebox.namespace" $executor }}.svc:50051"
            - { name: GLOVEBOX_HTTP__SERVER__LISTEN, value: "0.0.0.0:2358" }
            {{- if $postgres }}
            - { name: GLOVEBOX_HTTP__STORE__POSTGRES_URL_FILE, value: {{ quote $postgres }} }
            {{- with $http.postgres.caFile }}
            - { name: GLOVEBOX_HTTP__STORE__POSTGRES_CA, value: {{ quote . }} }
            {{- end }}
            {{- else }}
            - { name: GLOVEBOX_HTTP__STORE__DIR, value: /var/lib/glovebox/submissions }
            {{- end }}
          volumeMounts:
            {{- include "glovebox.mounts" $this | nindent 12 }}
            {{- if not $postgres }}
            - { name: state, mountPath: /var/lib/glovebox }
            - { name: scratch, mountPath: /tmp }
            {{- end }}
      volumes:
        {{- include "glovebox.volumes" $this | nindent 8 }}
        {{- if not $postgres }}
        - { name: state, persistentVolumeClaim: { claimName: {{ include "glovebox.name" $this | quote }} } }
        - { name: scratch, emptyDir: {} }
        {{- end }}
---
{{- if $postgres }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "glovebox.selector" $this | nindent 6 }}
{{- else }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $http.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $http.storage.size }} }
{{- end }}
{{- end }}
