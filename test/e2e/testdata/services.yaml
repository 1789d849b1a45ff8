# What examples/registrars/existing.yaml refers to.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: edge}}
  - apiVersion: v1
    kind: Service
    metadata: {name: admin, namespace: shop}
    spec:
      type: NodePort
      ports: [{port: 8443, nodePort: 31443}]
  - apiVersion: v1
    kind: Service
    metadata: {name: gateway, namespace: edge}
    spec:
      type: NodePort
      ports:
        - {name: web, port: 80, nodePort: 32080}
        - {name: websecure, port: 443, nodePort: 32443}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata:
      name: gateway-a
      namespace: edge
      labels: {kubernetes.io/service-name: gateway}
    addressType: IPv4
    ports: [{name: web, port: 8000}, {name: websecure, port: 8443}]
    endpoints: [{addresses: [10.244.0.5], nodeName: n2}]
