apiVersion: v2
name: fscd-adapter
description: Posts policy and claim events from Kafka to SAP FS-CD, once and in order
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
