{{- $monitoring := .Values.monitoring -}}
{{- $labels := $monitoring.labels | default dict -}}
{{- if $monitoring.podMonitor -}}
  {{- range include "lbreg.read" (list . "podmonitor.yaml") | fromJsonArray -}}
    {{- $_ := set .metadata "labels" $labels -}}
    {{- include "lbreg.print" . -}}
  {{- end -}}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lbreg
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "generated/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lbreg-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge dict $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  lbreg.json: {{ .Files.Get "generated/dashboard.json" | toJson }}
{{- end }}
