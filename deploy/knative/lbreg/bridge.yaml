apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg
    app.kubernetes.io/component: bridge
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg
      app.kubernetes.io/component: bridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg
        app.kubernetes.io/component: bridge
        lbreg.dev/admission: "true"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      serviceAccountName: lbreg-bridge
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lbreg
              app.kubernetes.io/component: bridge
      containers:
        - name: lbreg
          image: lbreg
          args: [run, "--components=bridge,dispatcher"]
          envFrom:
            - configMapRef: {name: lbreg-settings}
          env:
            - name: LBREG_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: LBREG_NODEEVENTS_URL
              value: http://lbreg-nodeevents.$(LBREG_NAMESPACE).svc
            - name: LBREG_RECONCILE_URL
              value: http://lbreg-reconcile.$(LBREG_NAMESPACE).svc
            - name: LBREG_STATUS_URL
              value: http://lbreg-status.$(LBREG_NAMESPACE).svc
            - name: LBREG_NATS_USER
              valueFrom: {secretKeyRef: {name: lbreg-nats-bridge, key: username}}
            - name: PASSWORD_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-bridge, key: password}}
            - name: PASSWORD_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: bridge, optional: true}}
            - name: LBREG_NATS_PASSWORD
              value: $(PASSWORD_PREFIX)$(PASSWORD_SUFFIX)
          ports:
            - {name: ops, containerPort: 8081}
            - {name: admission, containerPort: 9443}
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
            - {name: token, mountPath: /var/run/secrets/lbreg, readOnly: true}
            - {name: nats-ca, mountPath: /etc/lbreg/nats, readOnly: true}
      volumes:
        - name: nats-ca
          secret: {secretName: lbreg-nats-tls, optional: true, items: [{key: ca.crt, path: ca.crt}]}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: lbreg-functions, expirationSeconds: 600}
              - serviceAccountToken: {path: plugin-token, audience: lbreg-plugins, expirationSeconds: 600}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg
      app.kubernetes.io/component: bridge
