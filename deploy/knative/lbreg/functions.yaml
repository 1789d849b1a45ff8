# timeoutSeconds is also a pod's grace period. Knative's sidecar drains for 30s, and a call takes up to 20s.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: lbreg-nodeevents
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg
    app.kubernetes.io/component: nodeevents
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg
        app.kubernetes.io/component: nodeevents
      annotations:
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/max-scale: "3"
    spec:
      serviceAccountName: lbreg-nodeevents
      enableServiceLinks: false
      timeoutSeconds: 60
      containers:
        - name: lbreg
          image: lbreg
          args: [serve, nodeevents]
          envFrom:
            - configMapRef: {name: lbreg-settings}
          resources:
            requests: {cpu: 25m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: nats-ca, mountPath: /etc/lbreg/nats, readOnly: true}
      volumes:
        - name: nats-ca
          secret: {secretName: lbreg-nats-tls, optional: true, items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg
    app.kubernetes.io/component: reconcile
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg
        app.kubernetes.io/component: reconcile
      annotations:
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/max-scale: "3"
    spec:
      serviceAccountName: lbreg-reconcile
      enableServiceLinks: false
      # The dispatcher may send 256 at once, which would not fit in one pod's memory.
      containerConcurrency: 64
      timeoutSeconds: 60
      containers:
        - name: lbreg
          image: lbreg
          args: [serve, reconcile]
          envFrom:
            - configMapRef: {name: lbreg-settings}
          env:
            - name: LBREG_NATS_USER
              valueFrom: {secretKeyRef: {name: lbreg-nats-reconcile, key: username}}
            - name: PASSWORD_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-reconcile, key: password}}
            - name: PASSWORD_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: reconcile, optional: true}}
            - name: LBREG_NATS_PASSWORD
              value: $(PASSWORD_PREFIX)$(PASSWORD_SUFFIX)
          resources:
            requests: {cpu: 25m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: nats-ca, mountPath: /etc/lbreg/nats, readOnly: true}
      volumes:
        - name: nats-ca
          secret: {secretName: lbreg-nats-tls, optional: true, items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: lbreg-status
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg
    app.kubernetes.io/component: status
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg
        app.kubernetes.io/component: status
      annotations:
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/max-scale: "3"
    spec:
      serviceAccountName: lbreg-status
      enableServiceLinks: false
      timeoutSeconds: 60
      containers:
        - name: lbreg
          image: lbreg
          args: [serve, status]
          envFrom:
            - configMapRef: {name: lbreg-settings}
          env:
            - name: LBREG_NATS_USER
              valueFrom: {secretKeyRef: {name: lbreg-nats-status, key: username}}
            - name: PASSWORD_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-status, key: password}}
            - name: PASSWORD_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: status, optional: true}}
            - name: LBREG_NATS_PASSWORD
              value: $(PASSWORD_PREFIX)$(PASSWORD_SUFFIX)
          resources:
            requests: {cpu: 25m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: nats-ca, mountPath: /etc/lbreg/nats, readOnly: true}
      volumes:
        - name: nats-ca
          secret: {secretName: lbreg-nats-tls, optional: true, items: [{key: ca.crt, path: ca.crt}]}
