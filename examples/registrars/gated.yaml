# A node joins once its ingress pod has been Ready for 10 seconds, and gets
# five minutes to drain.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: gated}
spec:
  loadBalancerId: ocid1.loadbalancer.oc1.eu-frankfurt-1.aaaaaaaaexample
  oci: {auth: WorkloadIdentity, region: eu-frankfurt-1}
  backendSetName: http
  port: 30080
  readinessGates:
    - name: ingress
      pod:
        namespace: edge
        selector:
          matchLabels: {app: gateway}
      jsonPath: '{.status.conditions[?(@.type=="Ready")].status}'
      ready: ["True"]
      pending: ["False"]
      stabilizeFor: 10s
  drain:
    timeout: 5m
    taints: [example.com/upgrading]
  minBackends: 2
