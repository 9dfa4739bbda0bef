apiVersion: v1
kind: Service
metadata:
  name: {{ include "fscd-adapter.name" . }}
  labels: {{- include "fscd-adapter.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "fscd-adapter.selector" . | nindent 4 }}
    app.kubernetes.io/component: adapter
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "fscd-adapter.name" $ }}
  labels: {{- include "fscd-adapter.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ required "ingress.tlsSecret is required, since logins pass through the ingress" .tlsSecret | quote }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "fscd-adapter.name" $ }}, port: {name: http}}
{{- end }}
{{- end }}
