# A Slice on a chosen cube, and a Job on that Slice.
#   slicewright plan -f named-slice.yaml
apiVersion: accelerator.gke.io/v1beta1
kind: Slice
metadata:
  name: chosen
spec:
  type: tpu7x
  topology: 4x4x4
  partitionIds: [tpu7x-p0-c001]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
spec:
  parallelism: 16
  completions: 16
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        cloud.google.com/gke-tpu-slice-topology: 4x4x4
    spec:
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu7x
        cloud.google.com/gke-tpu-topology: 4x4x4
        cloud.google.com/gke-tpu-slice: chosen
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              google.com/tpu: 4
