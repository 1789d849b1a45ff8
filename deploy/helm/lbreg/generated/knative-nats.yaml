# Generated from deploy/knative/nats by make generate. DO NOT EDIT.
---
apiVersion: v1
data:
  nats.conf: |
    server_name: $SERVER_NAME
    port: 4222
    http_port: 8222

    tls { cert_file: $TLS_CERT, key_file: $TLS_KEY }

    jetstream {
      store_dir: /data
      # Without this, a power failure can lose what was acknowledged.
      sync_interval: always
    }

    cluster {
      name: lbreg
      port: 6222
      # Clients come through the Service, or a port-forward, and not by pod address.
      no_advertise: true
      # A server refuses new routes until it has noticed that its old ones are dead. The default takes 90 s.
      ping_interval: 3s
      authorization { user: route, password: $ROUTE_PASSWORD }
      tls { cert_file: $TLS_CERT, key_file: $TLS_KEY, ca_file: $TLS_CA }
      routes: [$ROUTE_0, $ROUTE_1, $ROUTE_2]
    }

    include users.conf
  users.conf: |
    # One user for each component, and two for people. The passwords are in the
    # server's environment. Each user has its own inbox, and cannot read another's.
    #
    # The second form of $JS.ACK is that of servers with the feature js_ack_fc_v2.
    authorization {
      users: [
        {
          user: bridge, password: $BRIDGE_PASSWORD
          permissions: {
            subscribe: ["_INBOX.bridge.>", "lbreg.reports", "lbreg.unlogged", "lbreg.subscribe.*", "lbreg.read.>"]
            allow_responses: true
            publish: [
              # Setting the streams up.
              "$JS.API.INFO", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.UPDATE.*"
              "$JS.API.CONSUMER.CREATE.LBREG_WORK.>", "$JS.API.CONSUMER.INFO.LBREG_WORK.*"
              # Replacing the two streams that it can rebuild, when their storage type changes.
              "$JS.API.STREAM.DELETE.LBREG_WORK", "$JS.API.STREAM.DELETE.LBREG_STATE"
              # Publishing.
              "lbreg.checkpoint.>", "$JS.API.STREAM.MSG.GET.LBREG_CHECKPOINT"
              "lbreg.events.>", "lbreg.work.>", "lbreg.state.>", "$JS.API.STREAM.MSG.GET.LBREG_STATE"
              # Trimming the log and the inputs together.
              "lbreg.inputs.mark", "$JS.API.DIRECT.GET.LBREG_INPUTS.>"
              "$JS.API.STREAM.PURGE.LBREG_INPUTS", "$JS.API.STREAM.PURGE.LBREG_EVENTS"
              # The dispatcher.
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.*", "$JS.ACK.LBREG_WORK.>", "$JS.ACK.*.*.LBREG_WORK.>", "lbreg.dead.*"
              # The consumers of plugins, which may create none themselves, and the dispatcher's pulls for them.
              "$JS.API.CONSUMER.CREATE.LBREG_EVENTS.>", "$JS.API.CONSUMER.INFO.LBREG_EVENTS.*"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_EVENTS.*", "$JS.ACK.LBREG_EVENTS.>", "$JS.ACK.*.*.LBREG_EVENTS.>"
              # The rest of what it forwards for the reader.
              "lbreg.plugins", "$JS.API.STREAM.MSG.GET.LBREG_EVENTS", "$JS.API.CONSUMER.DELETE.LBREG_EVENTS.*"
              "$JS.API.STREAM.MSG.GET.LBREG_INPUTS", "$JS.API.CONSUMER.*.LBREG_INPUTS.*"
              "$JS.API.STREAM.MSG.GET.LBREG_DEAD", "$JS.API.CONSUMER.*.LBREG_DEAD.*"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_INPUTS.*", "$JS.API.CONSUMER.MSG.NEXT.LBREG_DEAD.*"
            ]
          }
        }
        {
          user: nodeevents, password: $NODEEVENTS_PASSWORD
          permissions: {
            subscribe: ["_INBOX.nodeevents.>"]
            publish: [
              # Its own queues, when it pulls for itself.
              "$JS.API.INFO", "lbreg.dead.nodeevents"
              "$JS.API.CONSUMER.INFO.LBREG_WORK.nodeevents-urgent", "$JS.API.CONSUMER.INFO.LBREG_WORK.nodeevents-bulk"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.nodeevents-urgent"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.nodeevents-bulk"
              "$JS.ACK.LBREG_WORK.nodeevents-urgent.>", "$JS.ACK.LBREG_WORK.nodeevents-bulk.>"
              "$JS.ACK.*.*.LBREG_WORK.nodeevents-urgent.>", "$JS.ACK.*.*.LBREG_WORK.nodeevents-bulk.>"
            ]
          }
        }
        {
          user: reconcile, password: $RECONCILE_PASSWORD
          permissions: {
            subscribe: ["_INBOX.reconcile.>"]
            publish: [
              # Reading the snapshot.
              "$JS.API.STREAM.INFO.LBREG_STATE", "$JS.API.STREAM.MSG.GET.LBREG_STATE"
              # The leases of balancers.
              "$KV.LBREG_LEASES.*", "$JS.API.STREAM.INFO.KV_LBREG_LEASES", "$JS.API.DIRECT.GET.KV_LBREG_LEASES.>"
              # Its events, the inputs of its decisions, and its reports to the bridge.
              "lbreg.events.write.>", "lbreg.events.health.>", "lbreg.events.balancer.>", "lbreg.events.log.>"
              "lbreg.inputs.>", "lbreg.reports", "lbreg.unlogged"
              "$JS.API.STREAM.INFO.LBREG_INPUTS", "$JS.API.DIRECT.GET.LBREG_INPUTS.>"
              # Providers and hooks in plugins.
              "lbreg.plugin.>"
              # Its own queues, when it pulls for itself.
              "$JS.API.INFO", "lbreg.dead.reconcile"
              "$JS.API.CONSUMER.INFO.LBREG_WORK.reconcile-urgent", "$JS.API.CONSUMER.INFO.LBREG_WORK.reconcile-bulk"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.reconcile-urgent", "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.reconcile-bulk"
              "$JS.ACK.LBREG_WORK.reconcile-urgent.>", "$JS.ACK.LBREG_WORK.reconcile-bulk.>"
              "$JS.ACK.*.*.LBREG_WORK.reconcile-urgent.>", "$JS.ACK.*.*.LBREG_WORK.reconcile-bulk.>"
            ]
          }
        }
        {
          user: status, password: $STATUS_PASSWORD
          permissions: {
            subscribe: ["_INBOX.status.>"]
            publish: [
              # Reading the snapshot.
              "$JS.API.STREAM.INFO.LBREG_STATE", "$JS.API.STREAM.MSG.GET.LBREG_STATE"
              # Its own queues, when it pulls for itself.
              "$JS.API.INFO", "lbreg.dead.status"
              "$JS.API.CONSUMER.INFO.LBREG_WORK.status-urgent", "$JS.API.CONSUMER.INFO.LBREG_WORK.status-bulk"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.status-urgent", "$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.status-bulk"
              "$JS.ACK.LBREG_WORK.status-urgent.>", "$JS.ACK.LBREG_WORK.status-bulk.>"
              "$JS.ACK.*.*.LBREG_WORK.status-urgent.>", "$JS.ACK.*.*.LBREG_WORK.status-bulk.>"
            ]
          }
        }
        {
          user: reader, password: $READER_PASSWORD
          permissions: {
            subscribe: ["_INBOX.reader.>"]
            # With the JetStream API, it could make the server publish to any subject.
            # The bridge checks its requests, and forwards those that only read.
            publish: ["lbreg.read.>"]
          }
        }
        {
          user: operator, password: $OPERATOR_PASSWORD
          permissions: {
            subscribe: ["_INBOX.operator.>"]
            publish: [
              # Listing the plugins, and asking them what lbreg plan needs.
              "lbreg.plugins", "lbreg.plugin.*.read", "lbreg.plugin.*.weigh", "lbreg.plugin.*.allow-removal"
              "lbreg.plugin.*.allow-write"
              # Reading the history with no bridge, and redriving and deleting dead letters.
              "lbreg.work.>", "$JS.API.STREAM.MSG.DELETE.LBREG_DEAD", "$JS.API.STREAM.PURGE.LBREG_DEAD"
              "$JS.API.INFO"
              "$JS.API.STREAM.INFO.LBREG_EVENTS", "$JS.API.STREAM.INFO.LBREG_INPUTS", "$JS.API.STREAM.INFO.LBREG_DEAD"
              "$JS.API.STREAM.MSG.GET.LBREG_EVENTS", "$JS.API.DIRECT.GET.LBREG_INPUTS.>"
              "$JS.API.STREAM.MSG.GET.LBREG_DEAD"
              "$JS.API.CONSUMER.CREATE.LBREG_EVENTS.>", "$JS.API.CONSUMER.CREATE.LBREG_INPUTS.>"
              "$JS.API.CONSUMER.CREATE.LBREG_DEAD.>"
              "$JS.API.CONSUMER.INFO.LBREG_EVENTS.*", "$JS.API.CONSUMER.INFO.LBREG_INPUTS.*"
              "$JS.API.CONSUMER.INFO.LBREG_DEAD.*"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_EVENTS.*", "$JS.API.CONSUMER.MSG.NEXT.LBREG_INPUTS.*"
              "$JS.API.CONSUMER.MSG.NEXT.LBREG_DEAD.*"
              "$JS.API.CONSUMER.DELETE.LBREG_EVENTS.*", "$JS.API.CONSUMER.DELETE.LBREG_INPUTS.*"
              "$JS.API.CONSUMER.DELETE.LBREG_DEAD.*"
            ]
          }
        }
      ]
    }
kind: ConfigMap
metadata:
  name: lbreg-nats-8465c9kgh9
  namespace: lbreg-system
---
apiVersion: v1
kind: Service
metadata:
  name: lbreg-nats
  namespace: lbreg-system
spec:
  ports:
  - name: client
    port: 4222
  selector:
    app.kubernetes.io/name: lbreg-nats
---
apiVersion: v1
kind: Service
metadata:
  name: lbreg-nats-peers
  namespace: lbreg-system
spec:
  clusterIP: None
  ports:
  - name: cluster
    port: 6222
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: lbreg-nats
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app.kubernetes.io/name: lbreg-nats
  name: lbreg-nats
  namespace: lbreg-system
spec:
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg-nats
  serviceName: lbreg-nats-peers
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg-nats
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --config
        - /etc/nats/nats.conf
        env:
        - name: SERVER_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: GOMEMLIMIT
          value: 400MiB
        - name: TLS_CA
          value: /etc/nats-tls/ca.crt
        - name: TLS_CERT
          value: /etc/nats-tls/tls.crt
        - name: TLS_KEY
          value: /etc/nats-tls/tls.key
        - name: BRIDGE_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-bridge
        - name: BRIDGE_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: bridge
              name: lbreg-nats-suffixes
        - name: BRIDGE_PASSWORD
          value: $(BRIDGE_PREFIX)$(BRIDGE_SUFFIX)
        - name: NODEEVENTS_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-nodeevents
        - name: NODEEVENTS_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: nodeevents
              name: lbreg-nats-suffixes
        - name: NODEEVENTS_PASSWORD
          value: $(NODEEVENTS_PREFIX)$(NODEEVENTS_SUFFIX)
        - name: RECONCILE_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-reconcile
        - name: RECONCILE_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: reconcile
              name: lbreg-nats-suffixes
        - name: RECONCILE_PASSWORD
          value: $(RECONCILE_PREFIX)$(RECONCILE_SUFFIX)
        - name: STATUS_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-status
        - name: STATUS_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: status
              name: lbreg-nats-suffixes
        - name: STATUS_PASSWORD
          value: $(STATUS_PREFIX)$(STATUS_SUFFIX)
        - name: READER_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-reader
        - name: READER_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: reader
              name: lbreg-nats-suffixes
        - name: READER_PASSWORD
          value: $(READER_PREFIX)$(READER_SUFFIX)
        - name: OPERATOR_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-operator
        - name: OPERATOR_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: operator
              name: lbreg-nats-suffixes
        - name: OPERATOR_PASSWORD
          value: $(OPERATOR_PREFIX)$(OPERATOR_SUFFIX)
        - name: ROUTE_PREFIX
          valueFrom:
            secretKeyRef:
              key: password
              name: lbreg-nats-route
        - name: ROUTE_SUFFIX
          valueFrom:
            configMapKeyRef:
              key: route
              name: lbreg-nats-suffixes
        - name: ROUTE_PASSWORD
          value: $(ROUTE_PREFIX)$(ROUTE_SUFFIX)
        - name: ROUTE_0
          value: nats://route:$(ROUTE_PASSWORD)@lbreg-nats-0.lbreg-nats-peers:6222
        - name: ROUTE_1
          value: nats://route:$(ROUTE_PASSWORD)@lbreg-nats-1.lbreg-nats-peers:6222
        - name: ROUTE_2
          value: nats://route:$(ROUTE_PASSWORD)@lbreg-nats-2.lbreg-nats-peers:6222
        image: docker.io/library/nats:2.15.3-scratch
        livenessProbe:
          httpGet:
            path: /healthz?js-enabled-only=true
            port: monitor
          timeoutSeconds: 5
        name: nats
        ports:
        - containerPort: 4222
          name: client
        - containerPort: 6222
          name: cluster
        - containerPort: 8222
          name: monitor
        readinessProbe:
          httpGet:
            path: /healthz?js-server-only=true
            port: monitor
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
          failureThreshold: 120
          httpGet:
            path: /healthz
            port: monitor
          periodSeconds: 5
        volumeMounts:
        - mountPath: /etc/nats
          name: config
          readOnly: true
        - mountPath: /etc/nats-tls
          name: tls
          readOnly: true
        - mountPath: /data
          name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: lbreg-nats
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - configMap:
          name: lbreg-nats-8465c9kgh9
        name: config
      - name: tls
        secret:
          secretName: lbreg-nats-tls
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 2Gi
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
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: lbreg
    - namespaceSelector: {}
      podSelector:
        matchLabels:
          lbreg.dev/nats-client: "true"
    ports:
    - port: 4222
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: lbreg-nats
    ports:
    - port: 6222
  podSelector:
    matchLabels:
      app.kubernetes.io/name: lbreg-nats
