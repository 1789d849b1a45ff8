# Generated from deploy/knative/lbreg by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-nodeevents
  namespace: lbreg-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-status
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
  name: lbreg-function-pods
  namespace: lbreg-system
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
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
  - lbreg-settings-7b4746f9kg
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
  name: lbreg-function
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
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
  name: lbreg-bridge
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
  name: lbreg-bridge
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-function-pods
  namespace: lbreg-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbreg-function-pods
subjects:
- kind: ServiceAccount
  name: lbreg-bridge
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
  name: lbreg-reconcile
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
  name: lbreg-bridge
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
  name: lbreg-bridge
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-function
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbreg-function
subjects:
- kind: ServiceAccount
  name: lbreg-nodeevents
  namespace: lbreg-system
- kind: ServiceAccount
  name: lbreg-reconcile
  namespace: lbreg-system
- kind: ServiceAccount
  name: lbreg-status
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
  name: lbreg-nodeevents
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
  name: lbreg-reconcile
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
  name: lbreg-status
  namespace: lbreg-system
---
apiVersion: v1
data:
  LBREG_ADMISSION_SERVICE: lbreg-admission
  LBREG_NATS_REPLICAS: "3"
  LBREG_NATS_URL: nats://lbreg-nats:4222
  PASSWORD_SUFFIX: ""
kind: ConfigMap
metadata:
  name: lbreg-settings-7b4746f9kg
  namespace: lbreg-system
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: nodeevents
    app.kubernetes.io/name: lbreg
    networking.knative.dev/visibility: cluster-local
  name: lbreg-nodeevents
  namespace: lbreg-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
      labels:
        app.kubernetes.io/component: nodeevents
        app.kubernetes.io/name: lbreg
    spec:
      containers:
      - args:
        - serve
        - nodeevents
        envFrom:
        - configMapRef:
            name: lbreg-settings-7b4746f9kg
        image: lbreg
        name: lbreg
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 25m
            memory: 64Mi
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
        volumeMounts:
        - mountPath: /etc/lbreg/nats
          name: nats-ca
          readOnly: true
      enableServiceLinks: false
      serviceAccountName: lbreg-nodeevents
      timeoutSeconds: 60
      volumes:
      - name: nats-ca
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          optional: true
          secretName: lbreg-nats-tls
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: reconcile
    app.kubernetes.io/name: lbreg
    networking.knative.dev/visibility: cluster-local
  name: lbreg-reconcile
  namespace: lbreg-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
      labels:
        app.kubernetes.io/component: reconcile
        app.kubernetes.io/name: lbreg
    spec:
      containerConcurrency: 64
      containers:
      - args:
        - serve
        - reconcile
        env:
        - name: LBREG_NATS_USER
          valueFrom:
            secretKeyRef:
              key: username
              name: lbreg-nats-reconcile
        - name: PASSWORD_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-reconcile
        - name: PASSWORD_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: reconcile
              name: lbreg-nats-suffixes
              optional: true
        - name: LBREG_NATS_PASSWORD
          value: $(PASSWORD_PREFIX)$(PASSWORD_SUFFIX)
        envFrom:
        - configMapRef:
            name: lbreg-settings-7b4746f9kg
        image: lbreg
        name: lbreg
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 25m
            memory: 64Mi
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
        volumeMounts:
        - mountPath: /etc/lbreg/nats
          name: nats-ca
          readOnly: true
      enableServiceLinks: false
      serviceAccountName: lbreg-reconcile
      timeoutSeconds: 60
      volumes:
      - name: nats-ca
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          optional: true
          secretName: lbreg-nats-tls
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: status
    app.kubernetes.io/name: lbreg
    networking.knative.dev/visibility: cluster-local
  name: lbreg-status
  namespace: lbreg-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
      labels:
        app.kubernetes.io/component: status
        app.kubernetes.io/name: lbreg
    spec:
      containers:
      - args:
        - serve
        - status
        env:
        - name: LBREG_NATS_USER
          valueFrom:
            secretKeyRef:
              key: username
              name: lbreg-nats-status
        - name: PASSWORD_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-status
        - name: PASSWORD_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: status
              name: lbreg-nats-suffixes
              optional: true
        - name: LBREG_NATS_PASSWORD
          value: $(PASSWORD_PREFIX)$(PASSWORD_SUFFIX)
        envFrom:
        - configMapRef:
            name: lbreg-settings-7b4746f9kg
        image: lbreg
        name: lbreg
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 25m
            memory: 64Mi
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
        volumeMounts:
        - mountPath: /etc/lbreg/nats
          name: nats-ca
          readOnly: true
      enableServiceLinks: false
      serviceAccountName: lbreg-status
      timeoutSeconds: 60
      volumes:
      - name: nats-ca
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          optional: true
          secretName: lbreg-nats-tls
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
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: bridge
    app.kubernetes.io/name: lbreg
  name: lbreg-bridge
  namespace: lbreg-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: bridge
      app.kubernetes.io/name: lbreg
  template:
    metadata:
      annotations:
        prometheus.io/port: "8081"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/component: bridge
        app.kubernetes.io/name: lbreg
        lbreg.dev/admission: "true"
    spec:
      containers:
      - args:
        - run
        - --components=bridge,dispatcher
        env:
        - name: LBREG_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: LBREG_NODEEVENTS_URL
          value: http://lbreg-nodeevents.$(LBREG_NAMESPACE).svc
        - name: LBREG_RECONCILE_URL
          value: http://lbreg-reconcile.$(LBREG_NAMESPACE).svc
        - name: LBREG_STATUS_URL
          value: http://lbreg-status.$(LBREG_NAMESPACE).svc
        - name: LBREG_NATS_USER
          valueFrom:
            secretKeyRef:
              key: username
              name: lbreg-nats-bridge
        - name: PASSWORD_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-bridge
        - name: PASSWORD_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: bridge
              name: lbreg-nats-suffixes
              optional: true
        - name: LBREG_NATS_PASSWORD
          value: $(PASSWORD_PREFIX)$(PASSWORD_SUFFIX)
        envFrom:
        - configMapRef:
            name: lbreg-settings-7b4746f9kg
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
        - mountPath: /var/run/secrets/lbreg
          name: token
          readOnly: true
        - mountPath: /etc/lbreg/nats
          name: nats-ca
          readOnly: true
      enableServiceLinks: false
      serviceAccountName: lbreg-bridge
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: bridge
            app.kubernetes.io/name: lbreg
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: nats-ca
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          optional: true
          secretName: lbreg-nats-tls
      - name: token
        projected:
          sources:
          - serviceAccountToken:
              audience: lbreg-functions
              expirationSeconds: 600
              path: token
          - serviceAccountToken:
              audience: lbreg-plugins
              expirationSeconds: 600
              path: plugin-token
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: bridge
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
