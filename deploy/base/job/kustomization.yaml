apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cluster, job.yaml, permissions.yaml]
# The DaskCluster is only a template here: it is copied into the job, and left out of the output.
patches:
  - target: {kind: DaskCluster}
    patch: |-
      - {op: add, path: /metadata/annotations/config.kubernetes.io~1local-config, value: "true"}
replacements:
  - source: {kind: DaskCluster, fieldPath: spec}
    targets:
      - select: {kind: DaskJob}
        fieldPaths: [spec.cluster.spec]
