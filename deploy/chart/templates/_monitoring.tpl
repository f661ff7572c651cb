{{- define "oarlock.monitoring" }}
{{- $monitoring := .root.Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "oarlock.metadata" (dict "of" . "labels" $monitoring.labels) }}
spec:
  selector:
    matchLabels: {{- include "oarlock.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if and $monitoring.alerts (eq .name "gateway") }}
{{- $alerts := .root.Files.Get "alerts.yaml" | replace "oarlock-system" .root.Release.Namespace | fromYaml }}
{{- if ne .root.Values.certificates.source "issuer" }}
{{- /* No issuer is meant to run, so its absence is no fault. */}}
{{- range $group := $alerts.groups }}
{{- range $group.rules }}
{{- if contains "oarlock-issuer" .expr }}{{ $_ := set $group "rules" (without $group.rules .) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "oarlock.metadata" (dict "of" . "name" "oarlock" "labels" $monitoring.labels) }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- if and $monitoring.dashboard (eq .name "gateway") }}{{ include "oarlock.dashboard" . }}{{ end }}
{{- end }}

{{- define "oarlock.dashboard" }}
{{- $monitoring := .root.Values.monitoring }}
{{- $namespace := .root.Release.Namespace }}
{{- $dashboard := .root.Files.Get "dashboard.json" | replace "oarlock-system" $namespace | fromJson }}
{{- /* One Grafana may load the dashboards of several installs. A UID has at most 40 characters. */}}
{{- $uid := printf "oarlock-%s" (sha256sum $namespace | trunc 12) }}
{{- $dashboard = merge (dict "uid" $uid "title" (printf "Oarlock in %s" $namespace)) $dashboard }}
{{- $labels := $monitoring.dashboardLabels | default (dict "grafana_dashboard" "1") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "oarlock.metadata" (dict "of" . "name" "oarlock-dashboard" "labels" $labels "annotations" $monitoring.dashboardAnnotations) }}
data:
  {{ $uid }}.json: {{ toJson $dashboard | quote }}
{{- end }}
