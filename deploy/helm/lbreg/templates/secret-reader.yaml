{{- range $namespace := .Values.secretNamespaces -}}
  {{- range include "lbreg.read" (list $ "secret-reader.yaml") | fromJsonArray -}}
    {{- $_ := set .metadata "namespace" $namespace -}}
    {{- include "lbreg.print" . -}}
  {{- end -}}
{{- end -}}
