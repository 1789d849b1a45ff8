{{- $values := .Values -}}
{{- if and (eq $values.layout "knative") (not $values.externalNATS.url) -}}
  {{- range include "lbreg.read" (list . "knative-nats.yaml") | fromJsonArray -}}
    {{- if eq .kind "StatefulSet" -}}
      {{- $pod := .spec.template -}}
      {{- $container := first $pod.spec.containers -}}
      {{- include "lbreg.editPod" (list $values $pod) -}}
      {{- include "lbreg.placePod" (list $values $pod) -}}
      {{- $_ := set $container "image" ($values.natsServers.image | default $container.image) -}}
      {{- $_ := mergeOverwrite $container.resources ($values.natsServers.resources | default dict) -}}
      {{- if $values.storage.persistent -}}
        {{- include "lbreg.editClaim" (list $values (first .spec.volumeClaimTemplates)) -}}
      {{- else -}}
        {{- $_ := unset .spec "volumeClaimTemplates" -}}
        {{- include "lbreg.useEmptyDir" $pod -}}
      {{- end -}}
    {{- end -}}
    {{- include "lbreg.print" . -}}
  {{- end -}}
{{- end -}}
