{{- /* They are not in crds/, because Helm never upgrades what is there. */ -}}
{{- range include "lbreg.read" (list . "crds.yaml") | fromJsonArray -}}
  {{- include "lbreg.print" . -}}
{{- end -}}
