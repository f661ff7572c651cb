{{/*
The ports that a component listens on. Pods on the host's network share their node's ports, so each
service then has its own. They follow from its name alone, so that separate releases agree.
An extra controller's are not known, so its values must give them.
*/}}
{{- define "oarlock.ports" -}}
{{- $ports := dict "grpc" 7400 "metrics" 8080 "webhook" ((.root.Values.webhooks).port | default 9443) }}
{{- if and .hostNetwork .isExtra }}
{{- if lt (len (.values.ports | default dict)) (len $ports) }}
{{- fail (printf "webhooks.hostNetwork puts %s on its node's ports: set webhook, grpc and metrics in extraControllers.%s.ports" .name .name) }}
{{- end }}
{{- else if .hostNetwork }}
{{- $offset := get (dict "cpu-boost" 0 "hpa-marker" 1 "transition-rule" 2) .name }}
{{- $ports = dict "grpc" (add 7410 $offset) "metrics" (add 7420 $offset) "webhook" (add $ports.webhook $offset) }}
{{- end }}
{{- mergeOverwrite $ports (.values.ports | default dict) | toYaml }}
{{- end }}

{{/* Takes (list component taken). Adds its ports to the map `taken`, and fails if one is there. */}}
{{- define "oarlock.reservePorts" }}
{{- $component := first . }}
{{- $taken := last . }}
{{- range $use, $port := $component.ports }}
{{- $value := printf "%s%s.ports.%s" ($component.isExtra | ternary "extraControllers." "") $component.name $use }}
{{- with get $taken (toString $port) }}
{{- fail (printf "the port %v is taken by %s: set %s to another" $port . $value) }}
{{- end }}
{{- $_ := set $taken (toString $port) $value }}
{{- end }}
{{- end }}
