---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: lbholds.nodes.peppy-ratio.dev
spec:
  group: nodes.peppy-ratio.dev
  names:
    categories:
    - lbreg
    kind: LBHold
    listKind: LBHoldList
    plural: lbholds
    singular: lbhold
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.pod.name
      name: Pod
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LBHold records that someone is evicting or deleting a pod, or emptying a node.
          Their request waits until no balancer sends traffic there. lbreg creates and
          deletes it.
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
            description: Spec is the request that waits.
            properties:
              deadline:
                description: Deadline is when the request passes even if the drain
                  has not finished.
                format: date-time
                type: string
              lastAttempt:
                description: LastAttempt is the time of the latest attempt, to within
                  a few seconds.
                format: date-time
                type: string
              node:
                description: Node is the name of the node that is being emptied, or
                  that runs the pod.
                type: string
              nodeUID:
                description: NodeUID tells the node from a later one of the same name.
                type: string
              pod:
                description: Pod is the pod that is leaving. If it is absent, the
                  hold is for every eviction from the node.
                properties:
                  name:
                    description: Name of the pod.
                    type: string
                  namespace:
                    description: Namespace of the pod.
                    type: string
                  ownerKind:
                    description: OwnerKind is the kind of the workload that controls
                      it, if one does.
                    type: string
                  ownerUID:
                    description: OwnerUID is that workload's UID.
                    type: string
                  services:
                    description: Services are the names of the Services that select
                      it.
                    items:
                      type: string
                    type: array
                  uid:
                    description: UID tells the pod from a later one of the same name.
                    type: string
                required:
                - name
                - namespace
                - services
                - uid
                type: object
              request:
                description: Request is Eviction or Deletion.
                enum:
                - Eviction
                - Deletion
                type: string
              requester:
                description: Requester is the user who made the first attempt.
                type: string
              since:
                description: Since is the time of the first attempt.
                format: date-time
                type: string
            required:
            - deadline
            - lastAttempt
            - node
            - nodeUID
            - request
            - requester
            - since
            type: object
          status:
            description: Status is how far the drain has come.
            properties:
              drainingSince:
                description: DrainingSince is when the node began to drain for this
                  pod, under externalTrafficPolicy Local.
                format: date-time
                type: string
              gateClosed:
                description: GateClosed means that the pod's readiness gate keeps
                  it out of its Services.
                type: boolean
              message:
                description: Message says the same in a sentence.
                type: string
              noReplacement:
                description: |-
                  NoReplacement means that no other pod is about to take this one's place. Where the pod
                  is a backend, it then drains in spite of minBackends, as long as another backend serves.
                type: boolean
              reason:
                description: Reason says in one word what the request waits for, or
                  why it was released.
                type: string
              releasedAt:
                description: ReleasedAt is when the request was allowed to pass.
                format: date-time
                type: string
              unreadySince:
                description: UnreadySince is when the pod was first seen to be in
                  none of its Services.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
