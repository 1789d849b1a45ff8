# The image that "make push" built, with its tag or digest. Required.
image: ""
# Such as [{name: my-registry}].
imagePullSecrets: []

# standalone or knative. docs/install.md compares them.
layout: standalone

# Variables from docs/settings.md, such as {LBREG_LOG_LEVEL: debug}.
settings: {}

# Namespaces besides lbreg's own whose Secrets a registrar may name.
secretNamespaces: []

# The volumes with the history: one for each replica, or for each NATS server.
storage:
  # With false, no StorageClass is needed, and the history lasts only as long as the pods.
  persistent: true
  # Empty means the cluster's default.
  className: ""
  size: 2Gi

# For the pods that run the bridge. The resources are merged over the defaults.
resources: {}
# Such as a plugin that runs beside lbreg.
extraContainers: []

# For every pod.
podAnnotations: {}
# For every pod but the functions', where Knative refuses them by default.
nodeSelector: {}
tolerations: []
priorityClassName: ""

# For the knative layout.
functions:
  # With 1, no change waits for a cold start.
  minScale: 0
  resources: {}
natsServers:
  # Empty means the version that lbreg is tested with, from Docker Hub.
  image: ""
  resources: {}

# A NATS of your own, in place of the embedded or the shipped one. It needs JetStream.
externalNATS:
  # One URL, or several with commas.
  url: ""
  # Copies of each stream: 1 on a single server.
  replicas: 3
  # A Secret with username and password. Without it, the standalone layout does not log in, and the knative layout
  # has a user for each component, in the Secrets lbreg-nats-bridge, lbreg-nats-reconcile and lbreg-nats-status.
  credentialsSecret: ""
  # A Secret with ca.crt, for a private CA.
  caSecret: ""

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For all three, such as {release: kube-prometheus-stack}.
  labels: {}
