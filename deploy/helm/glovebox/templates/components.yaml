{{- /* What the executor, the reviewer and the bridge each have besides their pods. */}}
{{- range $component, $port := dict "executor" 50051 "reviewer" 50052 "bridge" 8480 }}
{{- $values := get $.Values $component }}
{{- if $values.enabled }}
{{- $this := list $ $component }}
{{- $name := include "glovebox.name" $this }}
{{- $namespace := include "glovebox.namespace" $this }}
{{- $isBridge := eq $component "bridge" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
data: {{ merge (dict "config.toml" $values.config) $values.files | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  {{- if not $isBridge }}
  # Headless, so that clients see every replica and spread calls, not connections.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "glovebox.selector" $this | nindent 4 }}
  ports:
    - { name: {{ ternary "webhooks" "grpc" $isBridge }}, port: {{ $port }} }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  secretName: "{{ $name }}-tls"
  {{- $_ := required "set certificates.issuerRef.name to a cert-manager issuer" $.Values.certificates.issuerRef.name }}
  issuerRef: {{ $.Values.certificates.issuerRef | toJson }}
  duration: {{ $.Values.certificates.duration }}
  renewBefore: {{ $.Values.certificates.renewBefore }}
  privateKey: { algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always }
  commonName: {{ $component }}
  {{- if $isBridge }}
  usages: [digital signature, client auth]
  uris: ["spiffe://glovebox/client/bridge"]
  {{- else }}
  usages: [digital signature, server auth]
  uris: ["spiffe://glovebox/{{ $component }}"]
  dnsNames:
    - {{ $component }}.glovebox.internal
    - "{{ $name }}.{{ $namespace }}"
    - "{{ $name }}.{{ $namespace }}.svc"
    - "{{ $name }}.{{ $namespace }}.svc.{{ $.Values.certificates.clusterDomain }}"
    {{- range $values.hosts }}
    - {{ quote . }}
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  {{- /* A DaemonSet has no scale to count down from. */}}
  {{ ternary "minAvailable" "maxUnavailable" (eq ($values.engine | default "") "node") }}: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "glovebox.selector" $this | nindent 6 }}
  {{- end }}
{{- end }}
{{- end }}
