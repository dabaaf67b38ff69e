{{- if .Values.executor.enabled }}
{{- $this := list $ "executor" }}
{{- $executor := .Values.executor }}
{{- if not (has $executor.engine (list "pod" "node")) }}
{{- fail "executor.engine must be pod or node" }}
{{- end }}
{{- $inPod := eq $executor.engine "pod" }}
apiVersion: apps/v1
kind: {{ ternary "Deployment" "DaemonSet" $inPod }}
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  {{- if $inPod }}
  {{- if not $executor.autoscaling.enabled }}
  replicas: {{ $executor.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- end }}
  selector:
    matchLabels:
      {{- include "glovebox.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "glovebox.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "glovebox.pod" $ | nindent 6 }}
      nodeSelector: {{ $executor.nodeSelector | toJson }}
      tolerations: {{ $executor.tolerations | toJson }}
      {{- with $executor.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      securityContext:
        fsGroup: 65532
        {{- if not $inPod }}
        supplementalGroups: [{{ $executor.node.socketGroup }}]
        {{- end }}
      initContainers:
        {{- if $inPod }}
        - {{- include "glovebox.engine" $ | nindent 10 }}
        {{- end }}
        # The executor starts once the images are here, and moves to newer ones by itself.
        - name: images
          image: {{ .Values.images.engine | quote }}
          restartPolicy: Always
          command:
            - sh
            - -c
            - |
              trap exit TERM
              while :; do
                pulled=yes
                for image; do docker pull --quiet "$image" || pulled=no; done
                if [ $pulled = yes ]; then touch /tmp/pulled; pause=$INTERVAL; else pause=15; fi
                docker image prune --force
                sleep "$pause" & wait
              done
            - pull
            {{- include "glovebox.sandboxImages" $ | trim | nindent 12 }}
          env:
            - { name: DOCKER_CONFIG, value: /etc/registry }
            - { name: DOCKER_HOST, value: "unix:///run/engine/docker.sock" }
            - { name: INTERVAL, value: {{ .Values.sandboxes.pullIntervalSeconds | int | quote }} }
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 128Mi }
          {{- include "glovebox.restricted" $ | nindent 10 }}
          startupProbe: { exec: { command: [test, -e, /tmp/pulled] }, periodSeconds: 2, failureThreshold: 900 }
          volumeMounts:
            - { name: socket, mountPath: {{ ternary "/run/engine" "/run/engine/docker.sock" $inPod }} }
            - { name: registry, mountPath: /etc/registry, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      containers:
        - {{- include "glovebox.container" $this | nindent 10 }}
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: telemetry, containerPort: 9090 }
          env:
            {{- include "glovebox.env" $this | nindent 12 }}
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: GLOVEBOX_EXECUTOR__ADMISSION__MEMORY, value: {{ quote $executor.sandboxMemory }} }
            - { name: GLOVEBOX_EXECUTOR__ADMISSION__SLOTS, value: {{ quote $executor.slots }} }
            - { name: GLOVEBOX_EXECUTOR__ENGINE__HOST, value: "unix:///run/engine/docker.sock" }
            # Not the pod's name, so that a pod clears up after the one before it on the node.
            - { name: GLOVEBOX_EXECUTOR__ENGINE__INSTANCE, value: "helm-{{ .Release.Name }}" }
            - { name: GLOVEBOX_EXECUTOR__IMAGES__PREFIX, value: {{ include "glovebox.sandboxPrefix" $ | quote }} }
            - { name: GLOVEBOX_EXECUTOR__SERVER__LISTEN, value: "0.0.0.0:50051" }
            - { name: GLOVEBOX_EXECUTOR__SESSIONS__EXECUTOR_ADDRESS, value: "$(POD_IP):50051" }
          volumeMounts:
            {{- include "glovebox.mounts" $this | nindent 12 }}
            - { name: state, mountPath: /var/lib/glovebox, subPathExpr: $(POD_NAME) }
            - { name: test-data, mountPath: /var/tmp }
            - { name: socket, mountPath: {{ ternary "/run/engine" "/run/engine/docker.sock" $inPod }} }
      volumes:
        {{- include "glovebox.volumes" $this | nindent 8 }}
        - {{ include "glovebox.stateVolume" $executor.stateVolume }}
        - {{- include "glovebox.registryVolume" (list "registry" .Values.sandboxes.pullSecret) | nindent 10 }}
        - { name: scratch, emptyDir: {} }
        - { name: test-data, emptyDir: {} }
        {{- if $inPod }}
        - { name: socket, emptyDir: {} }
        - { name: engine, emptyDir: {} }
        {{- else }}
        - { name: socket, hostPath: { path: {{ quote $executor.node.socket }}, type: Socket } }
        {{- end }}
{{- if and $inPod $executor.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "glovebox.name" $this | quote }} }
  minReplicas: {{ $executor.autoscaling.minReplicas }}
  maxReplicas: {{ $executor.autoscaling.maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: { name: glovebox_queue_depth }
        target: { type: AverageValue, averageValue: {{ quote $executor.autoscaling.queueDepth }} }
    # An empty queue alone would shrink a pool whose slots are all busy.
    - type: Pods
      pods:
        metric: { name: glovebox_slots_in_use }
        target: { type: AverageValue, averageValue: "{{ mul $executor.slots 750 }}m" }
  behavior:
    # A replica that stops takes its sessions with it.
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
{{- end }}
{{- end }}
