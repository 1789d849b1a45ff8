# Registrars as they are written for oci-lb-controller. They work unchanged.

# A fixed port, under its older field name.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: fixed-port}
spec:
  loadBalancerId: ocid1.loadbalancer.oc1.eu-frankfurt-1.aaaaaaaaexampleone
  backendSetName: shop_http
  port: 31080
  weight: 2
  apiKey:
    user: ocid1.user.oc1..aaaaaaaaexampleuser
    tenancy: ocid1.tenancy.oc1..aaaaaaaaexampletenancy
    region: eu-frankfurt-1
    fingerprint: "0a:1b:2c:3d:4e:5f:60:71:82:93:a4:b5:c6:d7:e8:f9"
    privateKey:
      namespace: edge-credentials
      secretKeyRef: {name: balancer-key, key: api_key.pem}
---
# One Service, by port number.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: one-service}
spec:
  loadBalancerId: ocid1.loadbalancer.oc1.eu-frankfurt-1.aaaaaaaaexampleone
  backendSetName: shop_admin
  service: {name: admin, namespace: shop, port: 8443}
  apiKey:
    user: ocid1.user.oc1..aaaaaaaaexampleuser
    tenancy: ocid1.tenancy.oc1..aaaaaaaaexampletenancy
    region: eu-frankfurt-1
    fingerprint: "0a:1b:2c:3d:4e:5f:60:71:82:93:a4:b5:c6:d7:e8:f9"
    privateKey:
      namespace: edge-credentials
      secretKeyRef: {name: balancer-key, key: api_key.pem}
---
# Two ports of one Service on a Network Load Balancer, with no default set.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: gateway.example.com}
spec:
  loadBalancerId: ocid1.networkloadbalancer.oc1.eu-frankfurt-1.amaaaaaaexampletwo
  services:
    - {name: gateway, namespace: edge, port: web, backendSetName: plain, filterByEndpoints: true}
    - {name: gateway, namespace: edge, port: websecure, backendSetName: secure, filterByEndpoints: true, weight: 3}
  apiKey:
    user: ocid1.user.oc1..aaaaaaaaexampleuser
    tenancy: ocid1.tenancy.oc1..aaaaaaaaexampletenancy
    region: eu-frankfurt-1
    fingerprint: "0a:1b:2c:3d:4e:5f:60:71:82:93:a4:b5:c6:d7:e8:f9"
    privateKey:
      namespace: edge-credentials
      secretKeyRef: {name: balancer-key, key: api_key.pem}
