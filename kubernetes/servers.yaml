# Only the leader is ready, so this leads to it.
apiVersion: v1
kind: Service
metadata:
  name: poold
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9433"
spec:
  selector: { app.kubernetes.io/name: poold, app.kubernetes.io/component: server }
  ports:
    - { name: api, port: 7433, targetPort: api }
    - { name: metrics, port: 9433, targetPort: metrics }
---
# Gives each server a name of its own, by which a standby points to the leader.
apiVersion: v1
kind: Service
metadata:
  name: poold-servers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: poold, app.kubernetes.io/component: server }
  ports:
    - { name: api, port: 7433, targetPort: api }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: poold
spec:
  serviceName: poold-servers
  replicas: 2
  # A standby never gets ready, so neither starting nor upgrading may wait for that.
  podManagementPolicy: Parallel
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app.kubernetes.io/name: poold, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: poold, app.kubernetes.io/component: server }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 7433
        runAsGroup: 7433
        fsGroup: 7433
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: poold, app.kubernetes.io/component: server }
      containers:
        - name: poold
          image: poold
          args: ["--store", "$(DATABASE_URL)", "--advertise", "$(POD_NAME).poold-servers:7433"]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: DATABASE_URL
              valueFrom: { secretKeyRef: { name: poold-database, key: url } }
            - name: PGPASSWORD
              valueFrom: { secretKeyRef: { name: poold-database, key: password } }
          ports:
            - { name: api, containerPort: 7433 }
            - { name: metrics, containerPort: 9433 }
          # poolctl asks over gRPC on the socket. Kubernetes' own gRPC probe has neither TLS nor a token.
          readinessProbe:
            exec: { command: [poolctl, health] }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # A standby's answer is 1. Five minutes leave time to recover a long queue.
          livenessProbe:
            exec: { command: [sh, -c, "poolctl health || [ $? = 1 ]"] }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          resources:
            requests: { cpu: 500m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/poold, readOnly: true }
            - { name: state, mountPath: /var/lib/poold }
      volumes:
        - name: config
          configMap: { name: poold }
        # All that must last is in the database.
        - name: state
          emptyDir: {}
