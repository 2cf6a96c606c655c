# The configuration of `everprof agent`. Every key is optional: remove the # before one to set it.
# A value is the default unless its comment says "example". Flags beat EVERPROF_* variables, which
# beat this file.
#
# The agent reloads this file within seconds of a change. Keys marked "restart" wait for its next
# start. To check it: everprof agent --config FILE --check-config

## Sampling

# With false, no samples are taken; the history is still served and shipped.
#enabled: true

# What to profile: a list of types, such as cpu, wall, offcpu and mutex; or none.
#type: [cpu]

# For heap in native programs: the mean number of allocated bytes between samples.
#heap_sample: 64KiB

# Its probes pause in a process that calls its allocator more often than this in a second; 0 for never.
#heap_budget: 10000

# The functions that the type `calls` counts, as shell patterns. Each call costs its process a few microseconds.
#probe: []

# auto and process probe only the chosen processes; file misses no child's calls, but slows every user of the file.
#probe_reach: auto

# All of those probes pause when they are hit more often than this in a second; 0 for never.
#probe_budget: 20000

# Samples a second on each CPU.
#frequency: 19

# How long each profile is: 100ms to 1h.
#interval: 10s

# Labels for every profile (example).
#label:
#  environment: production

# Prometheus's rules, to rewrite labels, leave processes out, or set their types and frequency (example).
#relabel_configs:
#  - source_labels: [service_name]
#    regex: backup-.*
#    action: drop

# auto, bpf or perf (restart).
#sampler: auto

## Budgets

# All the memory that the agent and its child may use (restart). A smaller cgroup limit lowers it.
#memory_limit: 256M

# Above this share of one CPU the agent samples less often; or none. By default it is 1% for each
# CPU, and at least 5% (example).
#cpu_limit: 2%

## Scope: at most one of these (restart)

# Everything in the agent's PID namespace and below it.
#all: true

# A systemd unit, a cgroup, processes of one name, or these processes (examples).
#unit: postgresql.service
#cgroup: /system.slice
#comm: redis-server
#pid: [1234, 5678]

## Collectors

# Where profiles are pushed (example). The kinds are pyroscope, parca, otlp and cloud-profiler.
# Files with credentials are read again when they change.
#destinations:
#  - name: central
#    kind: pyroscope
#    url: https://pyroscope.example.com
#    username: agent
#    password_file: /etc/everprof/password
#    tenant: platform

# Short for destinations that need only a kind and a URL (example).
#push: [pyroscope=http://localhost:4040]

## History (restart)

#store: /var/lib/everprof

# The oldest profiles go when either limit is reached.
#retention_size: 1GiB
#retention_time: 7d

## Page, API and metrics (restart)

# The page and the API, or none. `everprof url` prints the address with its token.
#listen: 127.0.0.1:7319

# A second address with /healthz and /metrics alone, which need no token (example).
#metrics_listen: 0.0.0.0:7320

## Containers and Kubernetes (restart)

# The API server that labels pods: in-cluster, or its URL (example).
#kubernetes: in-cluster

# This node's name in the cluster (example).
#kubernetes_node: node-1

#kubernetes_token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
#kubernetes_ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt

# The root below which container runtimes keep their files.
#host_root: /proc/1/root

## Names (restart)

# Directories with debug files, besides /usr/lib/debug (example).
#debug_dir: [/opt]

# Servers to download missing debug files from, and where to keep those (examples).
#debuginfod: [https://debuginfod.example.com]
#debuginfod_cache: /var/cache/everprof/debuginfod

# The most that downloads may occupy.
#debuginfod_quota: 1G

# The part of memory_limit for symbols and DWARF; a quarter of it by default.
#symbol_memory: 64M

## Log

# text or json.
#log_format: text

# At most one of these: details that help to find a fault, or errors only.
#verbose: false
#quiet: false
