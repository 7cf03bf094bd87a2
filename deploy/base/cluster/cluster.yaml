# The scheduler and workers of every job and of the notebook cluster.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: mlp
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: daskmlp
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
            periodSeconds: 5
            # A busy scheduler must not drop out of its Service.
            timeoutSeconds: 5
            failureThreshold: 24
          resources:
            limits: {cpu: "1", memory: 2Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
    service:
      # Whoever reaches a scheduler can run code on it: never NodePort or LoadBalancer.
      type: ClusterIP
      selector:
        dask.org/cluster-name: mlp
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      securityContext: *pod-security
      containers:
        - name: worker
          image: daskmlp
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=$(WORKER_CPUS)
            - --memory-limit=$(WORKER_MEMORY)
            - --local-directory=/scratch
          # Read from the limits below, so that the two cannot disagree.
          env:
            - name: WORKER_CPUS
              valueFrom: {resourceFieldRef: {resource: limits.cpu}}
            - name: WORKER_MEMORY
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          resources:
            limits: {cpu: "2", memory: 4Gi}
            requests: {ephemeral-storage: 10Gi}
          securityContext: *container-security
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: scratch, emptyDir: {}}
