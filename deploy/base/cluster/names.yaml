# Fields that hold another object's name, and so must follow namePrefix.
nameReference:
  - kind: DaskCluster
    fieldSpecs:
      - {kind: DaskCluster, path: spec/scheduler/service/selector/dask.org\/cluster-name}
      - {kind: DaskJob, path: spec/cluster/spec/scheduler/service/selector/dask.org\/cluster-name}
      - {kind: DaskAutoscaler, path: spec/cluster}
      - {kind: NetworkPolicy, path: spec/podSelector/matchLabels/dask.org\/cluster-name}
      - {kind: NetworkPolicy, path: spec/ingress/from/podSelector/matchLabels/dask.org\/cluster-name}
  - kind: ServiceAccount
    fieldSpecs:
      - {kind: DaskJob, path: spec/job/spec/serviceAccountName}
      # The runner's account has the same name as its pod.
      - {kind: Role, path: rules/resourceNames}
