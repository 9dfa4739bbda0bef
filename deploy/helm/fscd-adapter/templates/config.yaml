{{- if not (kindIs "string" .Values.config) }}
{{- fail "config must be text, or Helm would change values such as 042: use --set-file config=config.yaml" }}
{{- end }}
# A Secret, since the file may hold passwords.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fscd-adapter.name" . }}-config
  labels: {{- include "fscd-adapter.labels" . | nindent 4 }}
data:
  config.yaml: {{ required "config is required: use --set-file config=config.yaml" .Values.config | b64enc | quote }}
