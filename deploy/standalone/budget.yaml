apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbreg
  namespace: lbreg-system
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [standalone, standalone-2]}
