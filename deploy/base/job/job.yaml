apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: mlp
spec:
  cluster:
    spec: {} # Filled in from ../cluster.
  job:
    spec:
      # The kubelet makes the retries, and daskmlp-job bounds them.
      restartPolicy: OnFailure
      serviceAccountName: mlp-runner
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: runner
          image: daskmlp
          command: [daskmlp-job, daskmlp]
          env:
            - {name: JOB_ATTEMPTS, value: "5"}
            - {name: JOB_STATE, value: /state}
            - name: JOB_NAME
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['dask.org/cluster-name']"}}
            - name: JOB_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: DASK_DASKMLP__EXPECTED_WORKERS, value: "2"}
          resources:
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
      volumes:
        - {name: state, emptyDir: {}}
