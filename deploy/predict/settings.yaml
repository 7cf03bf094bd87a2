# The arguments of `daskmlp`, one to a line. No shell reads them; write a $ as $$.
- op: add
  path: /spec/job/spec/containers/0/args
  value:
    - predict
    - /data/model.safetensors
    - /data/new.csv
    - --out=/data/predictions.csv
    - --worker-timeout=600
- {op: replace, path: /spec/cluster/spec/worker/replicas, value: 2}
- {op: replace, path: /spec/cluster/spec/worker/spec/containers/0/resources/limits/cpu, value: "2"}
- {op: replace, path: /spec/cluster/spec/worker/spec/containers/0/resources/limits/memory, value: 4Gi}
