{{- /* What each component has besides its pods. Values reused from an older release have no `http`. */}}
{{- range $component, $port := dict "executor" 50051 "reviewer" 50052 "bridge" 8480 "http" 2358 }}
{{- $values := get $.Values $component | default dict }}
{{- if $values.enabled }}
{{- $this := list $ $component }}
{{- $name := include "glovebox.name" $this }}
{{- $namespace := include "glovebox.namespace" $this }}
{{- $isClient := has $component (list "bridge" "http") }}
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
  {{- if not $isClient }}
  # Headless, so that clients see every replica and spread calls, not connections.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "glovebox.selector" $this | nindent 4 }}
  ports:
    - { name: {{ get (dict "bridge" "webhooks" "http" "http") $component | default "grpc" }}, port: {{ $port }} }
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
  {{- if $isClient }}
  usages: [digital signature, client auth]
  uris: ["spiffe://glovebox/client/{{ $component }}"]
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
