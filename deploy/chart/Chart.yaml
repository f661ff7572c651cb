apiVersion: v2
name: oarlock
description: Five Kubernetes controllers as gRPC services behind one gateway that owns the watches
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
