# A team's server. Before you apply this:
#   1. Push the image, and put its name in both containers.
#   2. Copy seccomp.json to /var/lib/kubelet/seccomp/effector-serve.json on each node.
#   3. kubectl create configmap effector-serve --from-file=config.toml --from-file=effector.lock
apiVersion: apps/v1
kind: Deployment
metadata:
  name: effector-serve
spec:
  # With more, the ingress must send each Authorization header to one replica.
  replicas: 1
  selector:
    matchLabels: { app: effector-serve }
  template:
    metadata:
      labels: { app: effector-serve }
    spec:
      hostUsers: false # Kubernetes unmasks /proc only in a user namespace.
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      initContainers:
        - name: sync
          image: localhost/effector-serve
          imagePullPolicy: IfNotPresent
          args: [sync, --config=/config/config.toml]
          securityContext: &confined
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            procMount: Unmasked # A sandbox mounts a /proc of its own.
            appArmorProfile: {
              type: Unconfined,
            } # The default forbids every mount.
            seccompProfile:
              type: Localhost
              localhostProfile: effector-serve.json
          resources: &resources
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 4Gi }
          volumeMounts: &mounts
            - { name: config, mountPath: /config, readOnly: true }
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: server
          image: localhost/effector-serve
          imagePullPolicy: IfNotPresent
          args:
            - --config=/config/config.toml
            - --http=0.0.0.0:3000
            - --workspace=/data/workspace
            - --call-log=/dev/stdout
          ports:
            - { name: http, containerPort: 3000 }
          readinessProbe:
            httpGet: { path: /healthz, port: 3000 }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 3000 }
            initialDelaySeconds: 30
          securityContext: *confined
          resources: *resources
          volumeMounts: *mounts
      volumes:
        - { name: config, configMap: { name: effector-serve } }
        - { name: data, emptyDir: { sizeLimit: 20Gi } }
        - { name: tmp, emptyDir: { sizeLimit: 2Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: effector-serve
spec:
  selector: { app: effector-serve }
  ports:
    - { name: http, port: 80, targetPort: http }
