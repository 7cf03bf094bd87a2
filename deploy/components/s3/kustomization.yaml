# Turns the keys of the Secret daskmlp-s3 into environment variables, wherever files are used.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaskJob}
    patch: |-
      - op: add
        path: /spec/job/spec/containers/0/envFrom
        value: [{secretRef: {name: daskmlp-s3}}]
      - op: add
        path: /spec/cluster/spec/worker/spec/containers/0/envFrom
        value: [{secretRef: {name: daskmlp-s3}}]
  - target: {kind: DaskCluster}
    patch: |-
      - op: add
        path: /spec/worker/spec/containers/0/envFrom
        value: [{secretRef: {name: daskmlp-s3}}]
