{{- /*
Everything that the chart installs. The files beside this one define the parts.

`helm upgrade --reuse-values` keeps an earlier chart's values.yaml in place of this one's, so a
template must also work without the values that have been added since.
*/ -}}
{{- $names := .Values.components }}
{{- if and (has "gateway" $names) (eq .Values.certificates.source "issuer") }}
{{- $names = prepend $names "issuer" }}
{{- end }}
{{- $extras := include "oarlock.extraControllers" . | fromJson }}
{{- $names = concat $names (keys $extras | sortAlpha) }}
{{- if eq (toString .Values.enabled) "false" }}{{ $names = list }}{{ end }}

{{- $known := .Files.Get "setting-names.json" | fromJson }}
{{- $hostPorts := dict "10250" "the kubelet" }}
{{- $undoing := list }}
{{- range $name := $names }}
{{- $isExtra := hasKey $extras $name }}
{{- $defaults := deepCopy $.Values.defaults }}
{{- range keys ($defaults.settings | default dict) }}
{{- if not (has . (get $known ($isExtra | ternary "extraControllers" $name))) }}{{ $_ := unset $defaults.settings . }}{{ end }}
{{- end }}
{{- $values := mergeOverwrite $defaults (deepCopy (get ($isExtra | ternary $extras $.Values) $name)) }}
{{- $settings := dict "system-namespace" $.Release.Namespace }}
{{- with $.Values.namespaces }}{{ $_ := set $settings "namespaces" . }}{{ end }}
{{- $settings = merge $settings $values.settings }}
{{- $isService := not (has $name (list "gateway" "issuer")) }}
{{- if not $isService }}{{ $settings = omit $settings "observe-only" }}{{ end }}
{{- $observing := eq (get $settings "observe-only" | toString) "true" }}
{{- $webhooks := $.Files.Get (printf "components/%s/webhooks.yaml" $name) | replace "oarlock-system" (quote $.Release.Namespace) | fromYaml }}
{{- $rbac := $.Files.Get (printf "components/%s/rbac.yaml" $name) | fromYaml }}
{{- if $isExtra }}
{{- $webhooks = $values.webhooks }}
{{- $rbac = pick $values "rules" "namespaceRules" "gatewayRules" }}
{{- end }}
{{- if $observing }}{{ $webhooks = dict }}{{ end }}
{{- $component := dict
  "root" $
  "name" $name
  "fullName" (printf "oarlock-%s" $name)
  "isService" $isService
  "isExtra" $isExtra
  "observing" $observing
  "values" $values
  "settings" $settings
  "rbac" $rbac
  "webhooks" $webhooks
  "hostNetwork" (and $webhooks ($.Values.webhooks).hostNetwork)
}}
{{- $_ := set $component "ports" (include "oarlock.ports" $component | fromYaml) }}
{{- if $component.hostNetwork }}
{{- include "oarlock.reservePorts" (list $component $hostPorts) }}
{{- else if $webhooks }}
{{- include "oarlock.reservePorts" (list $component dict) }}
{{- end }}

{{- include "oarlock.crds" $component }}
{{- include "oarlock.access" $component }}
{{- include "oarlock.certificate" $component }}
{{- if eq $name "observer" }}{{ include "oarlock.observerData" $component }}{{ end }}
{{- include "oarlock.deployment" $component }}
{{- include "oarlock.network" $component }}
{{- include "oarlock.webhooks" $component }}
{{- include "oarlock.monitoring" $component }}
{{- if eq $name "gateway" }}{{ include "oarlock.people" $component }}{{ end }}
{{- if $isService }}{{ include "oarlock.unboundRoles" $component }}{{ end }}
{{- if and $values.cleanup (not $observing) }}
{{- if $isExtra }}
{{- include "oarlock.cleanup" (list $component) }}
{{- else }}
{{- $undoing = append $undoing $component }}
{{- end }}
{{- end }}
{{- end }}

{{- with $undoing }}{{ include "oarlock.cleanup" . }}{{ end }}
