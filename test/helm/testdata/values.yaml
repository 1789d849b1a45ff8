# Every value but layout and externalNATS.
image: registry.example.com/lbreg:v1
imagePullSecrets: [{name: registry}]
settings: {LBREG_HISTORY_MAX_MIB: 1000000, NO_PROXY: "a,b: {{ c }}"}
secretNamespaces: [default]
storage: {className: fast, size: 5Gi}
resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}
extraContainers:
  - name: plugin
    image: plugin
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      runAsNonRoot: true
      seccompProfile: {type: RuntimeDefault}
podAnnotations: {team: edge}
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
priorityClassName: system-cluster-critical
functions: {minScale: 1, resources: {limits: {memory: 300Mi}}}
natsServers: {image: "registry.example.com/nats:2", resources: {limits: {memory: 2Gi}}}
monitoring: {podMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}
