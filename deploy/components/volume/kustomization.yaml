# Mounts the claim daskmlp-data at /data, wherever files are read or written.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaskJob}
    patch: |-
      - op: add
        path: /spec/job/spec/volumes/-
        value: {name: data, persistentVolumeClaim: {claimName: daskmlp-data}}
      - op: add
        path: /spec/job/spec/containers/0/volumeMounts/-
        value: {name: data, mountPath: /data}
      - op: add
        path: /spec/cluster/spec/worker/spec/volumes/-
        value: {name: data, persistentVolumeClaim: {claimName: daskmlp-data}}
      - op: add
        path: /spec/cluster/spec/worker/spec/containers/0/volumeMounts/-
        value: {name: data, mountPath: /data}
  - target: {kind: DaskCluster}
    patch: |-
      - op: add
        path: /spec/worker/spec/volumes/-
        value: {name: data, persistentVolumeClaim: {claimName: daskmlp-data}}
      - op: add
        path: /spec/worker/spec/containers/0/volumeMounts/-
        value: {name: data, mountPath: /data}
