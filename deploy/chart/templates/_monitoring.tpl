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
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "oarlock.metadata" (dict "of" . "name" "oarlock" "labels" $monitoring.labels) }}
spec: {{- .root.Files.Get "alerts.yaml" | replace "oarlock-system" .root.Release.Namespace | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
