# One Job for each pair of mode and level.
#   slicewright plan -f gpu-queue.yaml -f gpu-levels.yaml --pool a3-ultragpu-8g,name=gpus,blocks=2,subblocks=4,hosts=16
apiVersion: batch/v1
kind: Job
metadata:
  name: preferred-hostname
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: kubernetes.io/hostname
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: required-host
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: cloud.google.com/gce-topology-host
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: preferred-host
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: cloud.google.com/gce-topology-host
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: required-subblock
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 8
  completions: 8
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: cloud.google.com/gce-topology-subblock
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: preferred-subblock
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 20
  completions: 20
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: cloud.google.com/gce-topology-subblock
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: required-block
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 32
  completions: 32
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: cloud.google.com/gce-topology-block
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: preferred-block
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 40
  completions: 40
  completionMode: Indexed
  backoffLimit: 0
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: cloud.google.com/gce-topology-block
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/main
          resources:
            limits:
              nvidia.com/gpu: 8
