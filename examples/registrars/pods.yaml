# A Service's pods at their target port, for a balancer that can reach pod addresses.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: pods}
spec:
  haproxy:
    instances:
      - {name: edge, address: "edge.example.com:9999"}
    tls: {secretName: haproxy-client}
  backendSetName: gateway
  service: {name: gateway, namespace: edge, port: web, targetType: Pod}
