apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "everprof.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
data:
  everprof.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
