apiVersion: v2
name: lbreg
description: Keeps the backends of existing load balancers in step with a cluster
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
