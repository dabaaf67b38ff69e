{{- /* In a rule, an empty list of peers means everyone, so a rule without peers is left out. */}}
{{- $network := .Values.network }}
{{- $dns := dict "to" (required "network.dns must not be empty" ($network.dns | default nil)) "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")) }}
{{- range $namespace := list .Release.Namespace (include "glovebox.namespace" (list $ "executor")) | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "glovebox.name" (list $ "default-deny") | quote }}
  namespace: {{ quote $namespace }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: glovebox
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
  policyTypes: [Ingress, Egress]
{{- end }}
{{- range $component, $port := dict "executor" 50051 "reviewer" 50052 "bridge" 8480 "http" 2358 }}
{{- $values := get $.Values $component | default dict }}
{{- if $values.enabled }}
{{- $this := list $ $component }}
{{- $peers := ternary $.Values.bridge.webhookPeers $network.clients (eq $component "bridge") }}
{{- $egress := $values.egress }}
{{- if and (eq $component "reviewer") $.Values.bridge.enabled }}
{{- $bridge := include "glovebox.selector" (list $ "bridge") | fromYaml }}
{{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $bridge)) }}
{{- end }}
{{- if eq $component "bridge" }}
{{- $reviewer := include "glovebox.selector" (list $ "reviewer") | fromYaml }}
{{- $to := list (dict "podSelector" (dict "matchLabels" $reviewer)) }}
{{- $egress = append $egress (dict "to" $to "ports" (list (dict "port" 50052))) }}
{{- end }}
{{- if and (eq $component "executor") ($.Values.http).enabled }}
{{- $peers = append ($peers | default list) (include "glovebox.peer" (list $ "http") | fromYaml) }}
{{- end }}
{{- if eq $component "http" }}
{{- $peers = $values.peers }}
{{- $to := list (include "glovebox.peer" (list $ "executor") | fromYaml) }}
{{- $egress = append ($egress | default list) (dict "to" $to "ports" (list (dict "port" 50051))) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "glovebox.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $peers }}
    - { from: {{ toJson . }}, ports: [{ port: {{ $port }} }] }
    {{- end }}
    {{- with $network.monitoring }}
    - { from: {{ toJson . }}, ports: [{ port: 9090 }] }
    {{- end }}
  {{- with $egress }}
  egress: {{ append . $dns | toJson }}
  {{- end }}
{{- end }}
{{- end }}
{{- if and .Values.executor.enabled .Values.sandboxes.update.enabled .Values.sandboxes.languages }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "glovebox.metadata" (list $ "images") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "glovebox.selector" (list $ "images") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{ append .Values.sandboxes.update.egress $dns | toJson }}
{{- end }}
