apiVersion: v1
kind: Namespace
metadata:
  name: daskmlp
  labels:
    pod-security.kubernetes.io/enforce: restricted
