# Each replica of a worker group is one slice.
#   slicewright plan -f ray.yaml
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rl
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - name: head
            image: example.com/head
            resources:
              limits:
                cpu: 8
  workerGroupSpecs:
    - groupName: actors
      replicas: 2
      numOfHosts: 2
      template:
        spec:
          nodeSelector:
            cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
            cloud.google.com/gke-tpu-topology: 2x2x2
          containers:
            - name: main
              image: example.com/main
              resources:
                limits:
                  google.com/tpu: 4
