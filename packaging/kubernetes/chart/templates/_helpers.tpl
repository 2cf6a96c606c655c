{{- define "everprof.name" -}}
{{- $name := contains "everprof" .Release.Name | ternary .Release.Name (printf "%s-everprof" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "everprof.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "everprof.name" .) -}}
{{- end -}}

{{- define "everprof.selector" -}}
app.kubernetes.io/name: everprof
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{- define "everprof.metadata" -}}
name: {{ include "everprof.name" . }}
labels:
  {{- include "everprof.selector" . | nindent 2 }}
{{- end -}}
