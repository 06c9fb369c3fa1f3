# A pod group whose leader has GPUs. It differs only in its container name, so all are one pod set.
#   slicewright plan -f gpu-queue.yaml -f gpu-leader.yaml --pool a3-ultragpu-8g,name=gpus,blocks=2,subblocks=4,hosts=16
apiVersion: v1
kind: Pod
metadata:
  name: even-leader
  labels:
    kueue.x-k8s.io/queue-name: gpus
    kueue.x-k8s.io/pod-group-name: even
    kueue.x-k8s.io/pod-group-pod-index: "0"
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
    kueue.x-k8s.io/podset-required-topology: cloud.google.com/gce-topology-subblock
spec:
  containers:
    - name: leader
      image: example.com/leader
      resources:
        limits:
          nvidia.com/gpu: 8
---
apiVersion: v1
kind: Pod
metadata:
  name: even-worker-1
  labels:
    kueue.x-k8s.io/queue-name: gpus
    kueue.x-k8s.io/pod-group-name: even
    kueue.x-k8s.io/pod-group-pod-index: "1"
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
    kueue.x-k8s.io/podset-required-topology: cloud.google.com/gce-topology-subblock
spec:
  containers:
    - name: worker
      image: example.com/worker
      resources:
        limits:
          nvidia.com/gpu: 8
---
apiVersion: v1
kind: Pod
metadata:
  name: even-worker-2
  labels:
    kueue.x-k8s.io/queue-name: gpus
    kueue.x-k8s.io/pod-group-name: even
    kueue.x-k8s.io/pod-group-pod-index: "2"
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
    kueue.x-k8s.io/podset-required-topology: cloud.google.com/gce-topology-subblock
spec:
  containers:
    - name: worker
      image: example.com/worker
      resources:
        limits:
          nvidia.com/gpu: 8
