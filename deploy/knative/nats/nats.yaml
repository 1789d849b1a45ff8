apiVersion: v1
kind: Service
metadata:
  name: lbreg-nats
  namespace: lbreg-system
spec:
  selector:
    app.kubernetes.io/name: lbreg-nats
  ports:
    - {name: client, port: 4222}
---
apiVersion: v1
kind: Service
metadata:
  name: lbreg-nats-peers
  namespace: lbreg-system
spec:
  clusterIP: None
  # The servers must find each other before any can be ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: lbreg-nats
  ports:
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lbreg-nats
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg-nats
spec:
  replicas: 3
  serviceName: lbreg-nats-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg-nats
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg-nats
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      # A cordoned node counts, so a drained server waits for an empty node and never joins another.
      # Unlike anti-affinity, this lets a cluster of one node run all three.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lbreg-nats
      containers:
        - name: nats
          image: docker.io/library/nats:2.15.3-scratch
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: SERVER_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: GOMEMLIMIT, value: 400MiB}
            - {name: TLS_CA, value: /etc/nats-tls/ca.crt}
            - {name: TLS_CERT, value: /etc/nats-tls/tls.crt}
            - {name: TLS_KEY, value: /etc/nats-tls/tls.key}
            # Reconcile may read this namespace's Secrets, so half of each password is in a ConfigMap.
            - name: BRIDGE_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-bridge, key: password}}
            - name: BRIDGE_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: bridge}}
            - {name: BRIDGE_PASSWORD, value: "$(BRIDGE_PREFIX)$(BRIDGE_SUFFIX)"}
            - name: NODEEVENTS_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-nodeevents, key: password}}
            - name: NODEEVENTS_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: nodeevents}}
            - {name: NODEEVENTS_PASSWORD, value: "$(NODEEVENTS_PREFIX)$(NODEEVENTS_SUFFIX)"}
            - name: RECONCILE_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-reconcile, key: password}}
            - name: RECONCILE_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: reconcile}}
            - {name: RECONCILE_PASSWORD, value: "$(RECONCILE_PREFIX)$(RECONCILE_SUFFIX)"}
            - name: STATUS_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-status, key: password}}
            - name: STATUS_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: status}}
            - {name: STATUS_PASSWORD, value: "$(STATUS_PREFIX)$(STATUS_SUFFIX)"}
            - name: READER_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-reader, key: password}}
            - name: READER_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: reader}}
            - {name: READER_PASSWORD, value: "$(READER_PREFIX)$(READER_SUFFIX)"}
            - name: OPERATOR_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-operator, key: password}}
            - name: OPERATOR_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: operator}}
            - {name: OPERATOR_PASSWORD, value: "$(OPERATOR_PREFIX)$(OPERATOR_SUFFIX)"}
            - name: ROUTE_PREFIX
              valueFrom: {secretKeyRef: {name: lbreg-nats-route, key: password}}
            - name: ROUTE_SUFFIX
              valueFrom: {configMapKeyRef: {name: lbreg-nats-suffixes, key: route}}
            - {name: ROUTE_PASSWORD, value: "$(ROUTE_PREFIX)$(ROUTE_SUFFIX)"}
            - name: ROUTE_0
              value: nats://route:$(ROUTE_PASSWORD)@lbreg-nats-0.lbreg-nats-peers:6222
            - name: ROUTE_1
              value: nats://route:$(ROUTE_PASSWORD)@lbreg-nats-1.lbreg-nats-peers:6222
            - name: ROUTE_2
              value: nats://route:$(ROUTE_PASSWORD)@lbreg-nats-2.lbreg-nats-peers:6222
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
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
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: lbreg-nats}
        - name: tls
          secret: {secretName: lbreg-nats-tls}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbreg-nats
  namespace: lbreg-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg-nats
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lbreg-nats
  namespace: lbreg-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: lbreg-nats
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: lbreg
        # Plugins, in any namespace.
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              lbreg.dev/nats-client: "true"
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: lbreg-nats
