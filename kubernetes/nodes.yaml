apiVersion: apps/v1
kind: Deployment
metadata:
  name: poold-node
spec:
  # autoscaler.yaml sets the number of replicas.
  selector:
    matchLabels: { app.kubernetes.io/name: poold, app.kubernetes.io/component: node }
  template:
    metadata:
      labels: { app.kubernetes.io/name: poold, app.kubernetes.io/component: node }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # SIGTERM drains a node. This is stop_grace (10m), kill_grace (10s), and time to report.
      terminationGracePeriodSeconds: 630
      securityContext:
        runAsNonRoot: true
        runAsUser: 7433
        runAsGroup: 7433
        fsGroup: 7433
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: poold
          image: poold
          args: ["--join", "poold:7433", "--slots", "2"]
          # A node offers its limits to tasks.
          resources:
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/poold, readOnly: true }
            - { name: secrets, mountPath: /etc/poold-node, readOnly: true }
            - { name: state, mountPath: /var/lib/poold }
      volumes:
        - name: config
          configMap: { name: poold }
        - name: secrets
          secret: { secretName: poold-node, defaultMode: 0440 }
        - name: state
          emptyDir: {}
