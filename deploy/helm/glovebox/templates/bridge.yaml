{{- if .Values.bridge.enabled }}
{{- $this := list $ "bridge" }}
{{- if not .Values.reviewer.enabled }}
{{- fail "the bridge needs reviewer.enabled" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  # Its queue is one file, with one writer.
  replicas: 1
  strategy: { type: Recreate }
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
            - { name: webhooks, containerPort: 8480 }
            - { name: telemetry, containerPort: 9090 }
          env:
            {{- include "glovebox.env" $this | nindent 12 }}
            - name: GLOVEBOX_BRIDGE__REVIEWER__ADDRESS
              value: "{{ include "glovebox.name" (list $ "reviewer") }}.{{ .Release.Namespace }}.svc:50052"
            - { name: GLOVEBOX_BRIDGE__SERVER__LISTEN, value: "0.0.0.0:8480" }
            - { name: GLOVEBOX_BRIDGE__STATE_DIR, value: /var/lib/glovebox/bridge }
          volumeMounts:
            {{- include "glovebox.mounts" $this | nindent 12 }}
            - { name: state, mountPath: /var/lib/glovebox }
            - { name: scratch, mountPath: /tmp }
      volumes:
        {{- include "glovebox.volumes" $this | nindent 8 }}
        - { name: state, persistentVolumeClaim: { claimName: {{ include "glovebox.name" $this | quote }} } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.bridge.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.bridge.storage.size }} }
{{- end }}
