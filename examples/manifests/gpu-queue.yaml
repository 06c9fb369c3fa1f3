# A topology-aware queue for the GPU examples.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata:
  name: gke-default
spec:
  levels:
    - nodeLabel: cloud.google.com/gce-topology-block
    - nodeLabel: cloud.google.com/gce-topology-subblock
    - nodeLabel: cloud.google.com/gce-topology-host
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: gpus
spec:
  topologyName: gke-default
  nodeLabels:
    cloud.google.com/gke-nodepool: gpus
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: gpus
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu]
      flavors:
        - name: gpus
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 1024}
            - {name: cpu, nominalQuota: 1000}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: gpus
spec:
  clusterQueue: gpus
