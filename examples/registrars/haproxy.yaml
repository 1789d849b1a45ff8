# The same servers in a pair of HAProxy instances, over mutual TLS.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: haproxy}
spec:
  haproxy:
    instances:
      - {name: edge-a, address: "edge-a.example.com:9999"}
      - {name: edge-b, address: "edge-b.example.com:9999"}
    tls: {secretName: haproxy-client}
  backendSetName: web
  service: {name: gateway, namespace: edge, port: web, filterByEndpoints: true}
