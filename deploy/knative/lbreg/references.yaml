# Tells kustomize where a Knative Service names the ConfigMap, so that new settings make a new revision.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - group: serving.knative.dev
        kind: Service
        path: spec/template/spec/containers/envFrom/configMapRef/name
