{{/* The helpers that concern one component take (list $ "executor"). */}}

{{- define "glovebox.name" -}}
{{- printf "%s-%s" ((first .).Release.Name | trunc 40 | trimSuffix "-") (last .) -}}
{{- end }}

{{- define "glovebox.namespace" -}}
{{- $ := first . -}}
{{- if has (last .) (list "executor" "images") -}}
{{- $.Values.executor.namespace | default $.Release.Namespace -}}
{{- else -}}
{{- $.Release.Namespace -}}
{{- end -}}
{{- end }}

{{- define "glovebox.selector" -}}
app.kubernetes.io/name: glovebox
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The component's pods, as a NetworkPolicy peer of pods in any namespace. */}}
{{- define "glovebox.peer" -}}
namespaceSelector:
  matchLabels: { kubernetes.io/metadata.name: {{ include "glovebox.namespace" . | quote }} }
podSelector:
  matchLabels:
    {{- include "glovebox.selector" . | nindent 4 }}
{{- end }}

{{- define "glovebox.metadata" -}}
name: {{ include "glovebox.name" . | quote }}
namespace: {{ include "glovebox.namespace" . | quote }}
labels:
  {{- include "glovebox.selector" . | nindent 2 }}
{{- end }}

{{- define "glovebox.image" -}}
{{- $ := first . -}}
{{- $prefix := required "set images.prefix to where you pushed the services' images" $.Values.images.prefix -}}
{{- printf "%s/%s:%s" $prefix (last .) ($.Values.images.tag | default $.Chart.AppVersion | toString) | quote -}}
{{- end }}

{{- define "glovebox.podMetadata" -}}
labels:
  {{- include "glovebox.selector" . | nindent 2 }}
annotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9090"
  # The configuration is read at start. Certificates and policy reload by themselves.
  checksum/config: {{ (get (first .).Values (last .)).config | sha256sum | quote }}
{{- end }}

{{- define "glovebox.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ .Values.images.pullSecrets | toJson }}
# Longer than server.drain_timeout, so that accepted calls end first.
terminationGracePeriodSeconds: 345
{{- end }}

{{- define "glovebox.restricted" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "glovebox.container" -}}
name: {{ last . }}
image: {{ include "glovebox.image" . }}
args: [--config, /etc/glovebox/config/config.toml]
resources: {{ (get (first .).Values (last .)).resources | toJson }}
{{ include "glovebox.restricted" . }}
startupProbe: { httpGet: { path: /readyz, port: telemetry }, periodSeconds: 2, failureThreshold: 150 }
readinessProbe: { httpGet: { path: /readyz, port: telemetry }, periodSeconds: 2, timeoutSeconds: 2 }
livenessProbe: { httpGet: { path: /livez, port: telemetry }, timeoutSeconds: 5, failureThreshold: 6 }
{{- end }}

{{- define "glovebox.env" -}}
{{- $prefix := printf "GLOVEBOX_%s_" (upper (last .)) -}}
{{- $tls := get (dict "bridge" "REVIEWER" "http" "EXECUTOR") (last .) | default "SERVER__TLS" -}}
- { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
- { name: {{ $prefix }}_{{ $tls }}__CA, value: /etc/glovebox/tls/ca.crt }
- { name: {{ $prefix }}_{{ $tls }}__CERT, value: /etc/glovebox/tls/tls.crt }
- { name: {{ $prefix }}_{{ $tls }}__KEY, value: /etc/glovebox/tls/tls.key }
- { name: {{ $prefix }}_TELEMETRY__LISTEN, value: "0.0.0.0:9090" }
- { name: {{ $prefix }}_TELEMETRY__LOG_FORMAT, value: json }
{{- if eq $tls "SERVER__TLS" }}
# Time for the pod's address to leave the Service before its port closes.
- { name: {{ $prefix }}_SERVER__DRAIN_DELAY, value: 10s }
# So that long-lived clients find new replicas.
- { name: {{ $prefix }}_SERVER__MAX_CONNECTION_AGE, value: 5m }
{{- end }}
{{- end }}

{{- define "glovebox.mounts" -}}
- { name: config, mountPath: /etc/glovebox/config, readOnly: true }
- { name: tls, mountPath: /etc/glovebox/tls, readOnly: true }
{{- if (get (first .).Values (last .)).secret }}
- { name: secret, mountPath: /etc/glovebox/secret, readOnly: true }
{{- end }}
{{- end }}

{{- define "glovebox.volumes" -}}
- { name: config, configMap: { name: {{ include "glovebox.name" . | quote }} } }
- { name: tls, secret: { secretName: "{{ include "glovebox.name" . }}-tls", defaultMode: 0440 } }
{{- with (get (first .).Values (last .)).secret }}
- { name: secret, secret: { secretName: {{ quote . }}, defaultMode: 0440 } }
{{- end }}
{{- end }}

{{/* The rest take the root context. */}}

{{- define "glovebox.engine" -}}
name: engine
image: {{ .Values.images.engine | quote }}
restartPolicy: Always
# Naming dockerd keeps the image's entrypoint from opening a TCP port.
args: [dockerd, --host=unix:///run/engine/docker.sock, --group=65532]
resources: {{ .Values.executor.engineResources | toJson }}
securityContext: { privileged: true }
startupProbe:
  exec: { command: [docker, --host=unix:///run/engine/docker.sock, version] }
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 60
volumeMounts:
  - { name: socket, mountPath: /run/engine }
  - { name: engine, mountPath: /var/lib/docker }
{{- end }}

{{- define "glovebox.sandboxPrefix" -}}
{{- required "set sandboxes.prefix to the registry path of the sandbox images" .Values.sandboxes.prefix -}}
{{- end }}

{{- define "glovebox.sandboxImages" -}}
{{- range .Values.sandboxes.languages }}
- {{ printf "%s/%s" (include "glovebox.sandboxPrefix" $) . | quote }}
{{- end }}
{{- end }}

{{/* Takes a list of the volume's name and a dockerconfigjson Secret's, which may be empty. */}}
{{- define "glovebox.registryVolume" -}}
name: {{ first . }}
{{- with last . }}
secret:
  secretName: {{ quote . }}
  items: [{ key: .dockerconfigjson, path: config.json }]
{{- else }}
emptyDir: {}
{{- end }}
{{- end }}

{{/* Takes a volume source, which may be empty. */}}
{{- define "glovebox.stateVolume" -}}
{{- merge (dict "name" "state") (. | default (dict "emptyDir" dict)) | toJson -}}
{{- end }}
