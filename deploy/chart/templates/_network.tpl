{{- define "oarlock.network" }}
{{- $serves := ne .name "issuer" }}
{{- $labels := dict }}
{{- $annotations := dict }}
{{- if .isService }}{{ $_ := set $labels "oarlock.dev/controller" .name }}{{ end }}
{{- if and $serves (eq .root.Values.certificates.source "issuer") }}
{{- $_ := set $labels "oarlock.dev/certificate" (printf "%s-tls" .fullName) }}
{{- with .webhooks }}{{ $_ := set $annotations "oarlock.dev/webhooks" (keys . | sortAlpha | join ",") }}{{ end }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "oarlock.metadata" (dict "of" . "labels" $labels "annotations" $annotations) }}
spec:
  {{- if not .isService }}
  clusterIP: None
  {{- end }}
  selector: {{- include "oarlock.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    {{- if $serves }}
    - {name: grpc, port: 7400, targetPort: grpc, appProtocol: tls}
    {{- end }}
    {{- if .webhooks }}
    - {name: webhook, port: 443, targetPort: webhook, appProtocol: https}
    {{- end }}
{{- $policy := .root.Values.networkPolicy }}
{{- if $policy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "oarlock.metadata" (dict "of" .) }}
spec:
  podSelector:
    matchLabels: {{- include "oarlock.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- if $serves }}
    - ports: [{port: 7400}]
      from:
        {{- if .isService }}
        - podSelector:
            matchLabels: {{- include "oarlock.selector" (dict "name" "gateway") | nindent 14 }}
        {{- else }}
        # The whole namespace, since a controller of your own needs the gateway too.
        - podSelector: {}
        {{- end }}
        {{- range $policy.grpcFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- end }}
    {{- if .webhooks }}
    - ports: [{port: 9443}]
      {{- with $policy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{/* No caBundle: whoever issues the certificates fills it in, and no render may undo that. */}}
{{- define "oarlock.webhooks" }}
{{- $namespace := .root.Release.Namespace }}
{{- $annotations := dict }}
{{- if eq .root.Values.certificates.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" $namespace .fullName) }}
{{- end }}
{{- range $type, $webhooks := .webhooks }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ title $type }}WebhookConfiguration
{{ include "oarlock.metadata" (dict "of" $ "cluster" true "annotations" $annotations) }}
webhooks:
{{- range $webhooks }}
{{- $webhook := omit (deepCopy .) "path" }}
{{- $_ := set $webhook "clientConfig" (dict "service" (dict "namespace" $namespace "name" $.fullName "path" .path)) }}
{{- with $.settings.namespaces }}
{{- $selector := $webhook.namespaceSelector | default dict }}
{{- $confined := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- $_ := set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $confined) }}
{{- $_ := set $webhook "namespaceSelector" $selector }}
{{- end }}
{{- list $webhook | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
