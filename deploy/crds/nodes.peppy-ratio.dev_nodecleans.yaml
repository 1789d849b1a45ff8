---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodecleans.nodes.peppy-ratio.dev
spec:
  group: nodes.peppy-ratio.dev
  names:
    categories:
    - lbreg
    kind: NodeClean
    listKind: NodeCleanList
    plural: nodecleans
    shortNames:
    - ncl
    singular: nodeclean
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.addresses[0].address
      name: Address
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeClean is lbreg's record of the Node of the same name: how far it has come
          in each registrar, and an operator's request to drain it. lbreg creates it,
          and keeps it after the Node is deleted until no balancer holds the node.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec identifies the node, and holds an operator's requests.
            properties:
              addresses:
                description: Addresses of the Node, as last seen.
                items:
                  description: NodeAddress is one of a node's IP addresses.
                  properties:
                    address:
                      description: Address in its canonical spelling.
                      type: string
                    type:
                      description: Type is InternalIP or ExternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              drain:
                description: |-
                  Drain asks for the node to leave every balancer. "lbreg drain" sets it and
                  "lbreg resume" clears it.
                properties:
                  force:
                    description: Force ignores minBackends and skips the drain, so
                      it can cut connections.
                    type: boolean
                  keepRegistered:
                    description: KeepRegistered leaves the backends in their sets
                      with the drain flag on.
                    type: boolean
                  requestedBy:
                    description: RequestedBy is who asked. "lbreg drain" sets it to
                      the caller's name at the API server.
                    maxLength: 256
                    type: string
                type: object
              nodeUID:
                description: NodeUID binds the record to one Node. A later Node of
                  the same name gets a new record.
                type: string
                x-kubernetes-validations:
                - message: 'nodeUID cannot change: delete the NodeClean, and lbreg
                    makes a new one'
                  rule: self == oldSelf
              retry:
                description: Retry asks for a fresh attempt whenever it changes. "lbreg
                  retry" sets it.
                properties:
                  phase:
                    description: Phase to try again. The default is every phase.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be Selected, Ready, Registered or Healthy
                      rule: self in ['Selected', 'Ready', 'Registered', 'Healthy']
                  requestedAt:
                    description: RequestedAt makes each request differ from the last.
                    format: date-time
                    type: string
                required:
                - requestedAt
                type: object
            required:
            - nodeUID
            type: object
          status:
            description: Status is the node's progress. It is empty if no registrar
              has ever wanted the node.
            properties:
              conditions:
                description: |-
                  Conditions are Ready (healthy in every registrar that wants it), Clean (in
                  no ledger), Drained (taking no new traffic), and while it applies Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is that of the registrar where the node is furthest
                  from where it is going.
                maxLength: 32
                type: string
              registrars:
                description: Registrars that select or hold the node.
                items:
                  description: NodeProgress is a node's progress into or out of one
                    registrar's sets.
                  properties:
                    name:
                      description: Name of the registrar.
                      type: string
                    phase:
                      description: Phase is the last one reached.
                      maxLength: 32
                      type: string
                    steps:
                      description: Steps are the four phases of joining, in order.
                      items:
                        description: Step is the state of one phase.
                        properties:
                          message:
                            description: Message is the cause, with the value that
                              was seen.
                            type: string
                          phase:
                            description: Phase is Selected, Ready, Registered or Healthy.
                            maxLength: 32
                            type: string
                          reason:
                            description: Reason is the cause, in one word.
                            type: string
                          since:
                            description: Since is when the state began.
                            format: date-time
                            type: string
                          state:
                            description: State is Done, Skipped, Waiting, Stalled,
                              Failed, Unknown, Leaving or NotStarted.
                            type: string
                        required:
                        - phase
                        - state
                        type: object
                      type: array
                  required:
                  - name
                  - phase
                  - steps
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
