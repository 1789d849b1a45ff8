# Nothing here knows of lbreg but the namespace's label. The app has no preStop delay.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {lbreg.dev/inject: enabled}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  type: NodePort
  externalTrafficPolicy: POLICY
  selector: {app: web}
  ports: [{port: 80, targetPort: web}]
---
apiVersion: apps/v1
kind: KIND
metadata: {name: web, namespace: shop}
spec:
  REPLICAS
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      hostNetwork: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: web}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: web
          image: test.invalid/app:1
          args: [":8080"]
          ports: [{name: web, containerPort: 8080}]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
