apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: daskmlp
# The cluster is named notebook-mlp.
namePrefix: notebook-
resources: [../base/cluster, autoscaler.yaml]
components:
  - ../components/image
  - ../components/volume
patches:
  - {path: settings.yaml, target: {kind: DaskCluster}}
# The autoscaler must come after its cluster, which the operator looks up at once.
sortOptions: {order: fifo}
