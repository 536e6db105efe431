# One pod for each node that the pool wants. It needs an adapter that serves Prometheus' metrics as
# external ones; until there is one, the Deployment stays at one pod.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: poold-node
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: poold-node }
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: poold_pool_wanted_nodes
          selector:
            matchLabels: { pool: default }
        target: { type: AverageValue, averageValue: "1" }
  behavior:
    scaleDown:
      # As a launcher's keep_alive.
      stabilizationWindowSeconds: 120
