# Runs a program on four pods. Set the image, the command and the claim, and then:
#
#   openssl rand -hex 32 | kubectl create secret generic rdd-secret --from-file=secret=/dev/stdin
#   kubectl apply -f kubernetes.yaml
#
# The rank comes from JOB_COMPLETION_INDEX, which Kubernetes sets.
apiVersion: v1
kind: Service
metadata:
  name: rdd
spec:
  # Headless, so that the first pod is rdd-0.rdd.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: rdd
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rdd
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # When one pod fails, all do, so each restart of the job counts four failures.
  backoffLimit: 8
  template:
    spec:
      subdomain: rdd
      restartPolicy: Never
      containers:
        - name: rdd
          image: your-image
          command: [your-program, /data/input, /data/output]
          env:
            - { name: RDD_LEADER, value: "rdd-0.rdd:7077" }
            - { name: RDD_SIZE, value: "4" }
            - { name: RDD_SECRET_FILE, value: /run/rdd/secret }
            - { name: RDD_SPILL_DIR, value: /spill }
            # Pods may be scheduled minutes apart.
            - { name: RDD_TIMEOUT, value: "300" }
            # A pod cannot tell whether it is a restart. The first run finds nothing under its launch's name.
            - { name: RDD_RESUME, value: "1" }
            # The same in every restart of this Job, which so finds its checkpoints.
            - name: RDD_LAUNCH
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
          resources:
            # The default threads and budget follow these.
            limits: { cpu: "4", memory: 8Gi }
          volumeMounts:
            - { name: secret, mountPath: /run/rdd, readOnly: true }
            - { name: spill, mountPath: /spill }
            - { name: data, mountPath: /data }
      volumes:
        - name: secret
          secret: { secretName: rdd-secret }
        - name: spill
          emptyDir: {}
        - name: data
          # Must be ReadWriteMany.
          persistentVolumeClaim: { claimName: your-claim }
