# The first replica. Each has a Deployment, because a StatefulSet cannot use a claim that is named lbreg.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbreg
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg
    app.kubernetes.io/component: standalone
spec:
  replicas: 1
  # The new pod answers admission before the old one stops. It then takes over the data folder.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg
      app.kubernetes.io/component: standalone
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg
        app.kubernetes.io/component: standalone
        lbreg.dev/admission: "true"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      serviceAccountName: lbreg
      enableServiceLinks: false
      affinity:
        # Only a pod on the old pod's node can mount the volume. If this were required, an evicted pod's
        # replacement would be refused, and the scheduler would not try it again for five minutes.
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: lbreg, app.kubernetes.io/component: standalone}
        # It is not required, so that a cluster of one node runs both replicas. The scheduler scales
        # the scores, so this weight decides whenever the rule above does not.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: lbreg, app.kubernetes.io/component: standalone-2}
      securityContext:
        # A plugin in another container gets the NATS password only if it runs as the same user.
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: lbreg
          image: lbreg
          args: [run]
          envFrom:
            - configMapRef: {name: lbreg-settings}
          ports:
            - {name: ops, containerPort: 8081}
            - {name: admission, containerPort: 9443}
            - {name: peers, containerPort: 4223}
          startupProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /var/lib/lbreg}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: lbreg}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lbreg
  namespace: lbreg-system
  labels:
    lbreg.dev/keep: "true"
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
