# For the Prometheus Operator. Functions under Knative are not scraped: they report to the bridge.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lbreg
  namespace: lbreg-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg
  podMetricsEndpoints:
    - port: ops
