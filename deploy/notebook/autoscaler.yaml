apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: mlp
spec:
  cluster: mlp
  minimum: 1
  maximum: 8
