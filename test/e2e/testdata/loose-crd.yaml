# A definition that checks nothing, standing in for an earlier controller's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lbregistrars.nodes.peppy-ratio.dev}
spec:
  group: nodes.peppy-ratio.dev
  scope: Cluster
  names: {kind: LBRegistrar, plural: lbregistrars}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                phase: {type: string}
