# A pod to copy files through and to run notebooks in, and the rights that KubeCluster needs.
apiVersion: v1
kind: Pod
metadata:
  name: client
  labels: {daskmlp/client: "true"}
spec:
  serviceAccountName: daskmlp-client
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: client
      image: daskmlp
      args: [sleep, infinity]
      envFrom:
        - secretRef: {name: daskmlp-s3, optional: true}
      resources:
        requests: {cpu: 100m}
        limits: {memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: daskmlp-data}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: daskmlp-client
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: daskmlp-client
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskclusters, daskworkergroups, daskworkergroups/scale, daskautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, pods/log, services]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: daskmlp-client
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: daskmlp-client}
subjects:
  - {kind: ServiceAccount, name: daskmlp-client}
