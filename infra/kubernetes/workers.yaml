# Workers that KEDA scales from zero on an SQS queue's backlog.
# Set the image, the role's ARN, and the queue's URL and region. KEDA's own role needs sqs:GetQueueAttributes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skelfleet
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::123456789012:role/skelfleet
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skelfleet
spec:
  selector:
    matchLabels:
      app: skelfleet
  template:
    metadata:
      labels:
        app: skelfleet
    spec:
      serviceAccountName: skelfleet
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: skelfleet:0.1.0
          args: [work]
          env:
            - name: SKELFLEET_QUEUE
              value: https://sqs.us-east-1.amazonaws.com/123456789012/skelfleet
            # With no CPU limit, a worker would otherwise start a thread for each of the node's cores.
            - name: SKELFLEET_THREADS
              value: "2"
            - name: SKELFLEET_LOG_FORMAT
              value: json
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # The index is built here.
          volumeMounts:
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: scratch
          emptyDir: {}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: skelfleet
spec:
  podIdentity:
    provider: aws
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: skelfleet
spec:
  scaleTargetRef:
    name: skelfleet
  minReplicaCount: 0
  maxReplicaCount: 128
  pollingInterval: 15
  # An idle worker revives a job that has lost its messages within four leases, and must live that long.
  cooldownPeriod: 300
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 60
  triggers:
    - type: aws-sqs-queue
      authenticationRef:
        name: skelfleet
      metadata:
        queueURLFromEnv: SKELFLEET_QUEUE
        awsRegion: us-east-1
        queueLength: "4"
        # An open job always has a message on the queue, but often a hidden one.
        scaleOnInFlight: "true"
        scaleOnDelayed: "true"
