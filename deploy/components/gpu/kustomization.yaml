# One NVIDIA card for each worker, and none for the other roles. The image needs the cuda extra.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaskJob}
    patch: |-
      - op: add
        path: /spec/cluster/spec/worker/spec/containers/0/resources/limits/nvidia.com~1gpu
        value: "1"
      - op: add
        path: /spec/cluster/spec/worker/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  - target: {kind: DaskCluster}
    patch: |-
      - op: add
        path: /spec/worker/spec/containers/0/resources/limits/nvidia.com~1gpu
        value: "1"
      - op: add
        path: /spec/worker/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
