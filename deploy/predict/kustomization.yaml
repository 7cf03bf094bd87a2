apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: daskmlp
# The job is named predict-1-mlp. Give each submission a new prefix, of at most 50 characters.
namePrefix: predict-1-
resources: [../base/job]
components:
  - ../components/image
  - ../components/volume
patches:
  - {path: settings.yaml, target: {kind: DaskJob}}
# The command plans for every worker, even if some start late.
replacements:
  - source: {kind: DaskJob, fieldPath: spec.cluster.spec.worker.replicas}
    targets:
      - select: {kind: DaskJob}
        fieldPaths:
          - spec.job.spec.containers.0.env.[name=DASK_DASKMLP__EXPECTED_WORKERS].value
