# Closes every Dask pod of the namespace to all but the operator and labelled clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daskmlp
spec:
  podSelector:
    matchExpressions:
      - {key: dask.org/cluster-name, operator: Exists}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {daskmlp/client: "true"}
    # The operator calls the scheduler to scale.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
      ports:
        - {port: 8786, protocol: TCP}
        - {port: 8787, protocol: TCP}
---
# A cluster from daskmlp.kubernetes.cluster_spec has no policy of its own to admit its pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daskmlp-interactive
spec:
  podSelector:
    matchLabels: {daskmlp/interactive: "true"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {daskmlp/interactive: "true"}
