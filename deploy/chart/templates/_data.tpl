{{/*
Templates rather than files under crds/, so that they are upgraded and can be switched off.

The admission policies come and stay with the optional CRDs, since a CRD that outlived its policy
would take any object. Like a CRD, each has one name in the whole cluster.
*/}}
{{- define "oarlock.crds" }}
{{- $directory := printf "components/%s" .name }}
{{- if .values.crd }}{{ include "oarlock.keptFile" (list . (printf "%s/crd.yaml" $directory)) }}{{ end }}
{{- $switch := get (dict "revision" "serviceCrds" "cpu-boost" "clusterCrd" "transition-rule" "policyCrds") .name }}
{{- $wanted := get .values $switch }}
{{- if kindIs "bool" $wanted | ternary $wanted .values.crd }}
{{- range $path, $_ := .root.Files.Glob (printf "%s/{admission.yaml,optional-crds/*.yaml}" $directory) }}
{{- include "oarlock.keptFile" (list $ $path) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list component path). The objects in that file, to outlive the release. */}}
{{- define "oarlock.keptFile" }}
{{- $component := first . }}
{{- $labels := dict "labels" (include "oarlock.labels" (list $component dict) | fromYaml) }}
{{- range regexSplit "(?m)^---" ($component.root.Files.Get (last .)) -1 }}
{{- with fromYaml . }}
{{- $_ := merge .metadata (include "oarlock.kept" $component | fromYaml) $labels }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "oarlock.observerData" }}
{{- $storage := .values.storage }}
{{- if not $storage.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "oarlock.metadata" (set (include "oarlock.kept" . | fromYaml) "of" .) }}
spec:
  accessModes: [ReadWriteOnce]
  {{- if kindIs "string" $storage.className }}
  storageClassName: {{ quote $storage.className }}
  {{- end }}
  resources:
    requests:
      storage: {{ $storage.size }}
{{- end }}
{{- if and .values.routes .values.routesSecret }}
{{- fail "set observer.routes or observer.routesSecret, not both" }}
{{- else if .values.routes }}
---
apiVersion: v1
kind: Secret
{{ include "oarlock.metadata" (dict "of" . "name" "oarlock-observer-routes") }}
data:
  routes.yaml: {{ b64enc .values.routes }}
{{- end }}
{{- end }}
