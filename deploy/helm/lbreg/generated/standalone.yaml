# Generated from deploy/standalone by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-admission
  namespace: lbreg-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - lbreg-admission
  resources:
  - secrets
  verbs:
  - get
  - create
  - patch
  - update
- apiGroups:
  - ""
  resourceNames:
  - lbreg:doctor
  resources:
  - pods/eviction
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lbreg
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-peers
  namespace: lbreg-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - lbreg-peers
  - lbreg-nats-reader
  resources:
  - secrets
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-reader
  namespace: lbreg-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - lbreg-settings-995982mmf4
  - lbreg-nats-suffixes
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - lbreg-nats-reader
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods/portforward
  verbs:
  - get
  - create
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - history
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - lbreg:doctor
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - serving.knative.dev
  resourceNames:
  - lbreg-nodeevents
  - lbreg-reconcile
  - lbreg-status
  resources:
  - services
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-admission
rules:
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbholds
  verbs:
  - get
  - create
  - patch
  - delete
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbholds/status
  verbs:
  - patch
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - nodecleans
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - namespaces
  - nodes
  - pods
  verbs:
  - get
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - lbreg-admission
  resources:
  - validatingwebhookconfigurations
  - mutatingwebhookconfigurations
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - lbholds.nodes.peppy-ratio.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-bridge
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  - services
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbregistrars
  - lbledgers
  - lbholds
  - nodecleans
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-nodeevents
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - nodecleans
  verbs:
  - get
  - create
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-reader
rules:
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbregistrars
  - lbledgers
  - lbholds
  - nodecleans
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  - pods
  - services
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lbreg
  resources:
  - leases
  verbs:
  - list
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - lbregistrars.nodes.peppy-ratio.dev
  - lbledgers.nodes.peppy-ratio.dev
  - lbholds.nodes.peppy-ratio.dev
  - nodecleans.nodes.peppy-ratio.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-reconcile
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  - pods
  verbs:
  - get
  - list
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbregistrars
  verbs:
  - get
  - patch
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbledgers
  verbs:
  - get
  - list
  - create
  - update
  - delete
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbregistrars/status
  verbs:
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - lbregistrars.nodes.peppy-ratio.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-status
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbregistrars
  - lbledgers
  verbs:
  - get
  - list
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - nodecleans
  verbs:
  - get
  - patch
- apiGroups:
  - nodes.peppy-ratio.dev
  resources:
  - lbregistrars/status
  - nodecleans/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-admission
  namespace: lbreg-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbreg-admission
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbreg-bridge
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-peers
  namespace: lbreg-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbreg-peers
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbreg-reconcile
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-admission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbreg-admission
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-bridge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbreg-bridge
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-nodeevents
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbreg-nodeevents
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-reconcile
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbreg-reconcile
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-status
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbreg-status
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
---
apiVersion: v1
data:
  LBREG_ADMISSION_SERVICE: lbreg-admission
  LBREG_DATA_DIR: /var/lib/lbreg
  LBREG_PEERS: app.kubernetes.io/name=lbreg
  TMPDIR: /var/lib/lbreg
kind: ConfigMap
metadata:
  name: lbreg-settings-995982mmf4
  namespace: lbreg-system
---
apiVersion: v1
kind: Service
metadata:
  name: lbreg-admission
  namespace: lbreg-system
spec:
  ports:
  - name: admission
    port: 9443
  selector:
    lbreg.dev/admission: "true"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    lbreg.dev/keep: "true"
  name: lbreg
  namespace: lbreg-system
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 2Gi
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    lbreg.dev/keep: "true"
  name: lbreg-2
  namespace: lbreg-system
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 2Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: standalone
    app.kubernetes.io/name: lbreg
  name: lbreg
  namespace: lbreg-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: standalone
      app.kubernetes.io/name: lbreg
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        prometheus.io/port: "8081"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/component: standalone
        app.kubernetes.io/name: lbreg
        lbreg.dev/admission: "true"
    spec:
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: standalone
                  app.kubernetes.io/name: lbreg
              topologyKey: kubernetes.io/hostname
            weight: 100
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: standalone-2
                  app.kubernetes.io/name: lbreg
              topologyKey: kubernetes.io/hostname
            weight: 1
      containers:
      - args:
        - run
        envFrom:
        - configMapRef:
            name: lbreg-settings-995982mmf4
        image: lbreg
        livenessProbe:
          httpGet:
            path: /healthz
            port: ops
          timeoutSeconds: 5
        name: lbreg
        ports:
        - containerPort: 8081
          name: ops
        - containerPort: 9443
          name: admission
        - containerPort: 4223
          name: peers
        readinessProbe:
          httpGet:
            path: /readyz
            port: ops
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        startupProbe:
          failureThreshold: 45
          httpGet:
            path: /healthz
            port: ops
          periodSeconds: 2
        volumeMounts:
        - mountPath: /var/lib/lbreg
          name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsUser: 65532
      serviceAccountName: lbreg
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: lbreg
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: standalone-2
    app.kubernetes.io/name: lbreg
  name: lbreg-2
  namespace: lbreg-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: standalone-2
      app.kubernetes.io/name: lbreg
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        prometheus.io/port: "8081"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/component: standalone-2
        app.kubernetes.io/name: lbreg
        lbreg.dev/admission: "true"
    spec:
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: standalone-2
                  app.kubernetes.io/name: lbreg
              topologyKey: kubernetes.io/hostname
            weight: 100
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: standalone
                  app.kubernetes.io/name: lbreg
              topologyKey: kubernetes.io/hostname
            weight: 1
      containers:
      - args:
        - run
        envFrom:
        - configMapRef:
            name: lbreg-settings-995982mmf4
        image: lbreg
        livenessProbe:
          httpGet:
            path: /healthz
            port: ops
          timeoutSeconds: 5
        name: lbreg
        ports:
        - containerPort: 8081
          name: ops
        - containerPort: 9443
          name: admission
        - containerPort: 4223
          name: peers
        readinessProbe:
          httpGet:
            path: /readyz
            port: ops
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        startupProbe:
          failureThreshold: 45
          httpGet:
            path: /healthz
            port: ops
          periodSeconds: 2
        volumeMounts:
        - mountPath: /var/lib/lbreg
          name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsUser: 65532
      serviceAccountName: lbreg
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: lbreg-2
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbreg
  namespace: lbreg-system
spec:
  minAvailable: 1
  selector:
    matchExpressions:
    - key: app.kubernetes.io/component
      operator: In
      values:
      - standalone
      - standalone-2
    matchLabels:
      app.kubernetes.io/name: lbreg
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbreg-node-writes
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:lbreg(-bridge)?$')
    name: lbreg
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - nodes
  validations:
  - expression: object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels
      && object.metadata.?finalizers == oldObject.metadata.?finalizers && object.metadata.?ownerReferences
      == oldObject.metadata.?ownerReferences && variables.before.all(k, k == variables.key
      || k in variables.after) && variables.after.all(k, k == variables.key || k in
      variables.before && variables.before[k] == variables.after[k])
    message: lbreg may change only the annotation delay-deletion.cluster-autoscaler.kubernetes.io/lbreg
      of a Node
  variables:
  - expression: '''delay-deletion.cluster-autoscaler.kubernetes.io/lbreg'''
    name: key
  - expression: oldObject.metadata.?annotations.orValue({})
    name: before
  - expression: object.metadata.?annotations.orValue({})
    name: after
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbreg-reader
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: authorizer.group('nodes.peppy-ratio.dev').resource('history').namespace(request.namespace).check('get').allowed()
      && !authorizer.group('').resource('pods').subresource('exec').namespace(request.namespace).name(request.name).check('create').allowed()
    name: only-a-reader
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CONNECT
      resources:
      - pods/portforward
  validations:
  - expression: request.name.matches('^lbreg((-2)?-[a-z0-9]+-[a-z0-9]{5}|-nats-[0-9]+)$')
    message: the role lbreg-reader may forward ports only to the pods that run lbreg's
      NATS
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbreg-node-writes
spec:
  policyName: lbreg-node-writes
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbreg-reader
spec:
  policyName: lbreg-reader
  validationActions:
  - Deny
