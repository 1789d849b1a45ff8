# Fills /etc/nginx/lbreg/web.conf through the plugin nginx, and gives larger nodes more of the traffic.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata:
  name: web
spec:
  plugin: {name: nginx}
  backendSetName: web
  port: 30080
  hooks:
    - name: label-weight
      type: Weight
      nodeLabels: [node.kubernetes.io/instance-type]
      failurePolicy: Ignore
      config:
        label: node.kubernetes.io/instance-type
        weights: {medium: 2, large: 4}
