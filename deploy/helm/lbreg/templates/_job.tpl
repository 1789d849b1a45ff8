{{/* Takes the root and a command of lbreg. Prints the template of a pod that runs it as the account lbreg-COMMAND. */}}
{{- define "lbreg.jobPod" -}}
  {{- $pod := include "lbreg.plainJobPod" . | fromYaml -}}
  {{- include "lbreg.editPod" (list (first .).Values $pod) -}}
  {{- include "lbreg.placePod" (list (first .).Values $pod) -}}
  {{- toYaml $pod -}}
{{- end -}}

{{- define "lbreg.plainJobPod" -}}
metadata:
  labels:
    app.kubernetes.io/name: lbreg-{{ index . 1 }}
    # A sidecar would keep the Job from ending.
    sidecar.istio.io/inject: "false"
spec:
  serviceAccountName: lbreg-{{ index . 1 }}
  restartPolicy: Never
  enableServiceLinks: false
  containers:
    - name: lbreg
      image: {{ include "lbreg.image" (first .) | quote }}
      args: {{ rest . | toJson }}
      resources:
        requests: {cpu: 25m, memory: 64Mi}
        limits: {memory: 512Mi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
{{- end -}}
