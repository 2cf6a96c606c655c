# Every key of the configuration file. Each release must accept it, with one scope at a time: add keys, and remove none.
all: true
unit: postgresql.service
cgroup: /system.slice
comm: redis-server
pid: [1234, 5678]
enabled: true
type: [cpu, wall, offcpu, mutex, heap, block, goroutine, calls]
frequency: 49
interval: 15s
sampler: auto
heap_sample: 64KiB
heap_budget: 10000
probe: ['parse_*']
probe_reach: process
probe_budget: 20000
label: {environment: production}
memory_limit: 256M
cpu_limit: 2%
store: /var/lib/everprof
retention_size: 1GiB
retention_time: 7d
listen: 127.0.0.1:7319
metrics_listen: 127.0.0.1:7320
kubernetes: https://cluster.example.com
kubernetes_node: node-1
kubernetes_token_file: /etc/everprof/token
kubernetes_ca_file: /etc/everprof/ca.pem
host_root: /proc/1/root
debug_dir: [/usr]
debuginfod: [https://debuginfod.example.com]
debuginfod_cache: /var/cache/everprof/debuginfod
debuginfod_quota: 1G
symbol_memory: 64M
log_format: text
verbose: false
quiet: false
push: [parca=http://localhost:7070]
destinations:
  - name: central
    kind: pyroscope
    url: https://pyroscope.example.com
    username: agent
    password_file: /etc/everprof/password
    tenant: platform
    headers: {X-Team: storage}
    ca_file: /etc/everprof/ca.pem
    cert_file: /etc/everprof/client.pem
    key_file: /etc/everprof/client.key
    proxy_url: http://proxy.example.com:3128
    connect_timeout: 10s
    timeout: 30s
    spread: 5s
    drain_rate: 128KiB
    max_age: 1h
    max_request_size: 4MiB
    types: [cpu]
    sample_labels: [thread]
  - {kind: otlp, url: 'https://otel.example.com', token_file: /etc/everprof/token, transport: grpc, compression: zstd}
  - {kind: cloud-profiler, url: 'https://profiler.example.com', project: shop-123, service_account_file: /etc/everprof/key.json}
  - {kind: cloud-profiler, url: 'https://other.example.com', project: shop-123, token_url: 'https://tokens.example.com'}
relabel_configs:
  - {action: replace, source_labels: [comm, exe], separator: ;, regex: '(.*);.*', target_label: job, replacement: $1}
  - {action: hashmod, source_labels: [host], modulus: 4, target_label: shard}
  - {action: keep, source_labels: [shard], regex: '[0-2]'}
  - {action: drop, source_labels: [service_name], regex: backup-.*}
  - {action: keepequal, source_labels: [comm], target_label: job}
  - {action: dropequal, source_labels: [comm], target_label: shard}
  - {action: lowercase, source_labels: [job], target_label: job}
  - {action: uppercase, source_labels: [zone], target_label: zone}
  - {action: labelmap, regex: __meta_process_(.*)}
  - {action: labeldrop, regex: cmdline}
  - {action: labelkeep, regex: .*}
