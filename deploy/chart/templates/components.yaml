{{- /* Everything that the chart installs. The files beside this one define the parts. */ -}}
{{- $names := .Values.components }}
{{- if and (has "gateway" $names) (eq .Values.certificates.source "issuer") }}
{{- $names = prepend $names "issuer" }}
{{- end }}

{{- $undoing := list }}
{{- range $name := $names }}
{{- $values := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy (get $.Values $name)) }}
{{- $settings := dict "system-namespace" $.Release.Namespace }}
{{- with $.Values.namespaces }}{{ $_ := set $settings "namespaces" . }}{{ end }}
{{- $settings = merge $settings $values.settings }}
{{- $isService := not (has $name (list "gateway" "issuer")) }}
{{- if not $isService }}{{ $settings = omit $settings "observe-only" }}{{ end }}
{{- $observing := eq (get $settings "observe-only" | toString) "true" }}
{{- $webhooks := $.Files.Get (printf "components/%s/webhooks.yaml" $name) | replace "oarlock-system" (quote $.Release.Namespace) | fromYaml }}
{{- $component := dict
  "root" $
  "name" $name
  "fullName" (printf "oarlock-%s" $name)
  "isService" $isService
  "observing" $observing
  "values" $values
  "settings" $settings
  "rbac" ($.Files.Get (printf "components/%s/rbac.yaml" $name) | fromYaml)
  "webhooks" (ternary (dict) $webhooks $observing)
}}

{{- if $values.crd }}{{ include "oarlock.crd" $component }}{{ end }}
{{- include "oarlock.access" $component }}
{{- include "oarlock.certificate" $component }}
{{- if eq $name "observer" }}{{ include "oarlock.observerData" $component }}{{ end }}
{{- include "oarlock.deployment" $component }}
{{- include "oarlock.network" $component }}
{{- include "oarlock.webhooks" $component }}
{{- include "oarlock.monitoring" $component }}
{{- if eq $name "gateway" }}{{ include "oarlock.people" $component }}{{ end }}
{{- if and $values.cleanup (not $observing) }}{{ $undoing = append $undoing $component }}{{ end }}
{{- end }}

{{- with $undoing }}{{ include "oarlock.cleanup" . }}{{ end }}
