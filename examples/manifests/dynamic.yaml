# Two slices that are formed on demand, through a Kueue queue.
#   slicewright plan -f dynamic.yaml
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: tpu7x
spec:
  nodeLabels:
    cloud.google.com/gke-tpu-accelerator: tpu7x
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: tpus
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [google.com/tpu]
      flavors:
        - name: tpu7x
          resources:
            - {name: google.com/tpu, nominalQuota: 512}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: tpus
spec:
  clusterQueue: tpus
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pretrain
  labels:
    kueue.x-k8s.io/queue-name: tpus
spec:
  failurePolicy:
    maxRestarts: 1
  replicatedJobs:
    - name: slice
      replicas: 2
      template:
        spec:
          parallelism: 32
          completions: 32
          completionMode: Indexed
          backoffLimit: 0
          template:
            metadata:
              annotations:
                cloud.google.com/gke-tpu-slice-topology: 4x4x8
            spec:
              restartPolicy: Never
              nodeSelector:
                cloud.google.com/gke-tpu-accelerator: tpu7x
              containers:
                - name: main
                  image: example.com/main
                  resources:
                    limits:
                      google.com/tpu: 4
