apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: daskmlp-data
spec:
  # Pods on different nodes share it. Add a storageClassName if the default class cannot do that.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
