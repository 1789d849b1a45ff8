{{- $values := .Values -}}
{{- $file := eq $values.layout "knative" | ternary "knative-lbreg.yaml" "standalone.yaml" -}}
{{- $objects := include "lbreg.read" (list . $file) | fromJsonArray -}}
{{- $claims := and $values.storage.persistent (not $values.externalNATS.url) -}}

{{- $checksum := "" -}}
{{- range $objects -}}
  {{- if and (eq .kind "ConfigMap") (eq .metadata.name "lbreg-settings") -}}
    {{- include "lbreg.editSettings" (list $values .data) -}}
    {{- $checksum = toJson .data | sha256sum -}}
  {{- end -}}
{{- end -}}

{{- range $object := $objects -}}
  {{- with $pod := dig "spec" "template" nil $object -}}
    {{- $container := first $pod.spec.containers -}}
    {{- $_ := set $container "image" (include "lbreg.image" $) -}}
    {{- /* New settings replace the pods. */ -}}
    {{- $_ := merge $pod.metadata (dict "annotations" (dict "checksum/settings" $checksum)) -}}
    {{- include "lbreg.editPod" (list $values $pod) -}}
    {{- if $values.externalNATS.url -}}
      {{- include "lbreg.useExternalNATS" (list $values $pod.spec) -}}
    {{- end -}}
    {{- with include "lbreg.natsCA" $values -}}
      {{- include "lbreg.trustNATS" (list $pod.spec .) -}}
    {{- end -}}

    {{- if eq $object.kind "Deployment" -}}
      {{- include "lbreg.placePod" (list $values $pod) -}}
      {{- $_ := mergeOverwrite $container.resources ($values.resources | default dict) -}}
      {{- $_ := set $pod.spec "containers" (concat $pod.spec.containers ($values.extraContainers | default list)) -}}
      {{- if and (eq $values.layout "standalone") (not $claims) -}}
        {{- include "lbreg.useEmptyDir" $pod -}}
        {{- /* It keeps a new pod on the node that has the volume. */ -}}
        {{- $_ := unset $pod.spec.affinity "podAffinity" -}}
      {{- end -}}
    {{- else -}}
      {{- $_ := mergeOverwrite $container.resources ($values.functions.resources | default dict) -}}
      {{- $_ := set $pod.metadata.annotations "autoscaling.knative.dev/min-scale" (toString $values.functions.minScale) -}}
    {{- end -}}
  {{- end -}}

  {{- if ne $object.kind "PersistentVolumeClaim" -}}
    {{- include "lbreg.print" $object -}}
  {{- else if $claims -}}
    {{- include "lbreg.editClaim" (list $values $object) -}}
    {{- include "lbreg.print" $object -}}
  {{- end -}}
{{- end -}}
