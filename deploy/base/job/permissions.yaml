# The runner may patch its own pod, to end it when no retry is left, and do nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mlp-runner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mlp-runner
rules:
  - {apiGroups: [""], resources: [pods], resourceNames: [mlp-runner], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mlp-runner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mlp-runner}
subjects:
  - {kind: ServiceAccount, name: mlp-runner}
