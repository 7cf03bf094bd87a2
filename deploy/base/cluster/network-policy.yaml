# A cluster's own pods may reach one another. setup/ admits the operator and labelled clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlp
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: mlp}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: mlp}
