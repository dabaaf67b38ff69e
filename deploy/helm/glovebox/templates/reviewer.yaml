{{- if .Values.reviewer.enabled }}
{{- $this := list $ "reviewer" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.reviewer.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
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
            - { name: grpc, containerPort: 50052 }
            - { name: telemetry, containerPort: 9090 }
          env:
            {{- include "glovebox.env" $this | nindent 12 }}
            - { name: GLOVEBOX_REVIEWER__SERVER__LISTEN, value: "0.0.0.0:50052" }
          volumeMounts:
            {{- include "glovebox.mounts" $this | nindent 12 }}
            - { name: state, mountPath: /var/lib/glovebox, subPathExpr: $(POD_NAME) }
      volumes:
        {{- include "glovebox.volumes" $this | nindent 8 }}
        - {{ include "glovebox.stateVolume" .Values.reviewer.stateVolume }}
{{- end }}
