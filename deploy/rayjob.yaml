# A search on Kubernetes. It needs the KubeRay operator, and the image of Containerfile under the name below.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: knowsweep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: knowsweep
spec:
  entrypoint: knowsweep edit -m search=medlasa dataset=medcf cluster=ray out=/data/runs/search
  backoffLimit: 3  # the same command resumes the sweep
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # the head runs only the driver
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: knowsweep
              env:
                - {name: KNOWSWEEP_CACHE, value: /data/cache}
                - &token
                  name: HF_TOKEN
                  valueFrom:
                    secretKeyRef: {name: huggingface, key: token, optional: true}
              resources:
                limits: {cpu: 2, memory: 16Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: knowsweep}
    workerGroupSpecs:
      - groupName: gpus
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: knowsweep
                env: [*token]
                resources:
                  limits: {cpu: 4, memory: 32Gi, nvidia.com/gpu: 1}
