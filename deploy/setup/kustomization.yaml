# What every job and cluster shares. Apply it once, before any of them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: daskmlp
resources: [namespace.yaml, network-policies.yaml, claim.yaml, client.yaml]
components:
  - ../components/image
