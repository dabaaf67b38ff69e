{{- /* With no language named, the job would build every image and push none. */}}
{{- if and .Values.executor.enabled .Values.sandboxes.update.enabled .Values.sandboxes.languages }}
{{- $this := list $ "images" }}
# Builds the sandbox images afresh, on an engine of its own, and pushes them for the executors.
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "glovebox.metadata" $this | nindent 2 }}
spec:
  schedule: {{ quote .Values.sandboxes.update.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels:
            {{- include "glovebox.selector" $this | nindent 12 }}
        spec:
          {{- include "glovebox.pod" $ | nindent 10 }}
          # It holds a key that can change every sandbox, so it stays off the executors' pool.
          nodeSelector: {{ .Values.sandboxes.update.nodeSelector | toJson }}
          tolerations: {{ .Values.sandboxes.update.tolerations | toJson }}
          restartPolicy: Never
          securityContext: { fsGroup: 65532 }
          initContainers:
            - {{- include "glovebox.engine" $ | nindent 14 }}
            - name: build
              image: {{ include "glovebox.image" (list $ "executor") }}
              command: [glovebox, images, build, --config, /etc/glovebox/config/config.toml]
              args: {{ .Values.sandboxes.languages | toJson }}
              env:
                - { name: DOCKER_CONFIG, value: /etc/registry }
                - { name: GLOVEBOX_EXECUTOR__ENGINE__HOST, value: "unix:///run/engine/docker.sock" }
                - { name: GLOVEBOX_EXECUTOR__IMAGES__PREFIX, value: {{ include "glovebox.sandboxPrefix" $ | quote }} }
              {{- include "glovebox.restricted" $ | nindent 14 }}
              volumeMounts:
                - { name: config, mountPath: /etc/glovebox/config, readOnly: true }
                - { name: socket, mountPath: /run/engine }
                - { name: pull, mountPath: /etc/registry, readOnly: true }
                - { name: scratch, mountPath: /tmp }
          containers:
            - name: push
              image: {{ .Values.images.engine | quote }}
              command:
                - sh
                - -ec
                - for image; do docker push --quiet "$image"; done
                - push
                {{- include "glovebox.sandboxImages" $ | trim | nindent 16 }}
              env:
                - { name: DOCKER_CONFIG, value: /etc/registry }
                - { name: DOCKER_HOST, value: "unix:///run/engine/docker.sock" }
              {{- include "glovebox.restricted" $ | nindent 14 }}
              volumeMounts:
                - { name: socket, mountPath: /run/engine }
                - { name: registry, mountPath: /etc/registry, readOnly: true }
          volumes:
            - { name: config, configMap: { name: {{ include "glovebox.name" (list $ "executor") | quote }} } }
            - {{- include "glovebox.registryVolume" (list "pull" .Values.sandboxes.pullSecret) | nindent 14 }}
            - {{- include "glovebox.registryVolume" (list "registry" .Values.sandboxes.update.pushSecret) | nindent 14 }}
            - { name: scratch, emptyDir: {} }
            - { name: socket, emptyDir: {} }
            - { name: engine, emptyDir: {} }
{{- end }}
