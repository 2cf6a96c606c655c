apiVersion: v2
name: everprof
description: A continuous profiler for every process of every node
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
