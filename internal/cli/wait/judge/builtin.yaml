# Rules for the kinds that the usual conditions and phases would misjudge.
rules:
  - group: ""
    kind: Pod
    jsonPath: '{.status.phase}'
    done: [Succeeded]
    failed: [Failed]
    message: '{.status.message}'
  - group: ""
    kind: Pod
    jsonPath: '{.status.conditions[?(@.type=="Ready")].status}'
    ready: ["True"]
    pending: ["False"]
    message: '{.status.containerStatuses[*].state.waiting.reason}'

  - group: ""
    kind: Service
    jsonPath: '{.spec.type}'
    name: its type
    done: [ClusterIP, NodePort, ExternalName]
  - group: ""
    kind: Service
    jsonPath: "{.status.loadBalancer.ingress[*]['ip','hostname']}"
    name: its balancer's address
    ready: ["*"]

  - group: networking.k8s.io
    kind: Ingress
    jsonPath: "{.status.loadBalancer.ingress[*]['ip','hostname']}"
    name: its balancer's address
    ready: ["*"]

  # A workload that its controller has never seen has no observedGeneration, and every count at zero.
  - group: apps
    kind: Deployment
    jsonPath: '{.status.observedGeneration}'
    name: the generation that its controller has seen
    equals: '{.metadata.generation}'
  - group: apps
    kind: Deployment
    jsonPath: '{.status.conditions[?(@.type=="Progressing")].reason}'
    failed: [ProgressDeadlineExceeded]
    message: '{.status.conditions[?(@.type=="Progressing")].message}'
  - group: apps
    kind: Deployment
    jsonPath: '{.status.updatedReplicas}'
    name: the number of updated pods
    equals: '{.spec.replicas}'
  - group: apps
    kind: Deployment
    jsonPath: '{.status.replicas}'
    name: the number of pods
    equals: '{.spec.replicas}'
  - group: apps
    kind: Deployment
    jsonPath: '{.status.availableReplicas}'
    name: the number of available pods
    equals: '{.spec.replicas}'

  - group: apps
    kind: StatefulSet
    jsonPath: '{.status.observedGeneration}'
    name: the generation that its controller has seen
    equals: '{.metadata.generation}'
  - group: apps
    kind: StatefulSet
    jsonPath: '{.status.updatedReplicas}'
    name: the number of updated pods
    equals: '{.spec.replicas}'
  - group: apps
    kind: StatefulSet
    jsonPath: '{.status.replicas}'
    name: the number of pods
    equals: '{.spec.replicas}'
  - group: apps
    kind: StatefulSet
    jsonPath: '{.status.readyReplicas}'
    name: the number of ready pods
    equals: '{.spec.replicas}'

  - group: apps
    kind: DaemonSet
    jsonPath: '{.status.observedGeneration}'
    name: the generation that its controller has seen
    equals: '{.metadata.generation}'
  - group: apps
    kind: DaemonSet
    jsonPath: '{.status.updatedNumberScheduled}'
    name: the number of updated pods
    equals: '{.status.desiredNumberScheduled}'
  - group: apps
    kind: DaemonSet
    jsonPath: '{.status.numberAvailable}'
    name: the number of available pods
    equals: '{.status.desiredNumberScheduled}'

  - group: apps
    kind: ReplicaSet
    jsonPath: '{.status.observedGeneration}'
    name: the generation that its controller has seen
    equals: '{.metadata.generation}'
  - group: apps
    kind: ReplicaSet
    jsonPath: '{.status.availableReplicas}'
    name: the number of available pods
    equals: '{.spec.replicas}'

  # The phase READY may have been left by oci-lb-controller, so only conditions count.
  - group: nodes.peppy-ratio.dev
    kind: LBRegistrar
    jsonPath: '{.status.conditions[?(@.type=="Stalled")].status}'
    failed: ["True"]
    message: '{.status.conditions[?(@.type=="Stalled")].message}'
  - group: nodes.peppy-ratio.dev
    kind: LBRegistrar
    jsonPath: '{.status.conditions[?(@.type=="Ready")].status}'
    ready: ["True"]
    pending: ["False", "Unknown"]
    message: '{.status.conditions[?(@.type=="Ready")].message}'
