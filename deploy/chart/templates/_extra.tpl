{{/*
The values of each extra controller, by name and as JSON, with what `defaults` cannot give it.
Takes the chart's context. A null stands for no controller, so that --set can remove one.
*/}}
{{- define "oarlock.extraControllers" }}
{{- $all := dict }}
{{- range $name, $given := .Values.extraControllers }}
{{- if kindIs "invalid" $given }}{{ continue }}{{ end }}
{{- include "oarlock.checkExtraName" (list $ $name) }}
{{- if not ($given.image).repository }}
{{- fail (printf "extraControllers.%s.image.repository is required" $name) }}
{{- else if regexMatch "[:@][^/]*$" $given.image.repository }}
{{- fail (printf "extraControllers.%s.image.repository ends in a tag or a digest: give that as image.tag or image.digest" $name) }}
{{- end }}
{{- $values := mergeOverwrite (dict "cleanup" true "rules" list "gatewayRules" list) (deepCopy $given) }}
{{- /* The tag and the digest under `defaults` are those of Oarlock's own image. */}}
{{- $_ := set $values.image "tag" ($given.image.tag | default "latest") }}
{{- $_ := set $values.image "digest" ($given.image.digest | default "") }}
{{- $_ := set $values "webhooks" dict }}
{{- range $type, $webhooks := $given.webhooks }}
{{- $complete := list }}
{{- range $webhooks }}
{{- $complete = append $complete (merge (deepCopy .) (dict "admissionReviewVersions" (list "v1") "sideEffects" "None")) }}
{{- end }}
{{- with $complete }}{{ $_ := set $values.webhooks $type . }}{{ end }}
{{- end }}
{{- $_ := set $all $name $values }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Takes (list root name). The longest name made of it, its clean-up Job's, may have 63 characters. */}}
{{- define "oarlock.checkExtraName" }}
{{- $name := last . }}
{{- if not (regexMatch "^[a-z0-9]([a-z0-9-]{0,41}[a-z0-9])?$" $name) }}
{{- fail (printf "extraControllers: the name %q is not a DNS label of at most 43 characters: use a-z, 0-9 and inner hyphens" $name) }}
{{- end }}
{{- $isComponent := (first .).Files.Get (printf "components/%s/rbac.yaml" $name) }}
{{- if or $isComponent (regexMatch "^(viewer|operator|cleanup|(gateway|issuer|cleanup)-for-.*)$" $name) }}
{{- fail (printf "extraControllers: the name %q is taken by a part of Oarlock: choose another" $name) }}
{{- end }}
{{- end }}
