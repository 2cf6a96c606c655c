"""Makes pods, their cgroups' paths and their runtimes' files, and asks everprof's code about them."""

import contextlib
import hashlib
import json
import subprocess
import uuid

from support.everprof import BUILD, running, wait_until

NODE = "node-1"


def container_id(*words):
    return hashlib.sha256(repr(words).encode()).hexdigest()


def make_pod(name, namespace="shop", image="registry.example:5000/shop/cart:1.4", node=NODE, **metadata):
    """A running pod with the container `app`."""
    status = {"name": "app", "image": image, "containerID": f"containerd://{container_id(name)}"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), **metadata},
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": image}]},
        "status": {"phase": "Running", "containerStatuses": [status]},
    }


def owned_by(kind, name):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": True}]


def cgroup_of(pod, container=None):
    """As containerd names it, with systemd's driver."""
    uid = pod["metadata"]["uid"].replace("-", "_")
    container = container or container_id(pod["metadata"]["name"])
    return (
        f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid}.slice"
        f"/cri-containerd-{container}.scope"
    )


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write_docker_files(root, identity, name, image, data="var/lib/docker", labels=None):
    config = {"Env": ["PASSWORD=hunter2"], "Image": image, "Labels": labels}
    described = {"ID": identity, "Config": config, "Image": f"sha256:{identity}", "Name": f"/{name}"}
    return write_json(root / data / "containers" / identity / "config.v2.json", described)


def public(labels):
    return {key: value for key, value in labels.items() if not key.startswith("__")}


class Describer:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def ask(self, path):
        """Returns the state and the labels."""
        print(path, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        answer = json.loads(line)
        return answer["state"], answer["labels"]

    def wait(self, path, state="known", timeout=60, **expected):
        """Returns the labels, once the state and these labels are as given."""

        def reached():
            now, labels = self.ask(path)
            return now == state and all(labels.get(key) == expected[key] for key in expected) and [labels]

        return wait_until(reached, timeout)[0]

    def lines(self, word):
        return [line for line in self.log.read_text().splitlines() if word in line]


@contextlib.contextmanager
def describing(work, *options, **popen_options):
    """Runs the agent's container labelling alone, with `work`/host as the host's root."""
    log = work / "describer.log"
    (work / "host").mkdir(exist_ok=True)
    command = BUILD / "tests/tools/describe_cgroups", "--verbose", "--host-root", work / "host", *options
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with log.open("w") as errors, running(*command, stderr=errors, **pipes, **popen_options) as process:
        yield Describer(process, log)
        process.stdin.close()
        assert process.wait(timeout=30) == 0, log.read_text()
