"""A real Kubernetes node that has no rights over this machine, and no way out of its own network."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TOOLS = ROOT / ".tools/bin"

# The node's users 0 to 65535 are these of the machine. With the real root, a kubelet would change the machine's
# sysctls and cgroups.
FIRST_ID = 100_000


def run(*command: object, cwd: Path = ROOT) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def wait_until(what: str, test: Callable[[], object]) -> None:
    # Only a failing run waits this long, so it allows for a very busy machine.
    end = time.monotonic() + 240
    while not test():
        if time.monotonic() > end:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.3)


def kubernetes_program(name: str) -> Path:
    return (TOOLS / "kube-apiserver").resolve().with_name(name)


def build_images(work: Path, into: Path) -> None:
    """Saves the image that the Dockerfile builds, one with Argo CD, and one for pods' sandboxes."""
    run(ROOT / "scripts/images", work)

    def buildah(*arguments: object) -> str:
        return run("buildah", "--root", work / "storage", "--runroot", work / "run", "--storage-driver=vfs", *arguments)

    def archive(name: str) -> str:
        return f"docker-archive:{into / name.partition(':')[0]}.tar:registry.example.com/{name}"

    into.mkdir()
    version = run("cargo", "pkgid").rpartition("@")[2].rpartition("#")[2]
    buildah("push", "--quiet", "localhost/avp", archive(f"avp:{version}"))
    container = buildah("from", "--pull-never", "localhost/runtime")
    buildah("config", "--user=999", '--entrypoint=["tini", "--", "sleep", "infinity"]', container)
    buildah("commit", "--quiet", container, archive("pause:test"))
    buildah("copy", "--quiet", container, (TOOLS / "argocd").resolve(), "/usr/local/bin/argocd")
    buildah("commit", "--quiet", container, archive("argocd:test"))


def prepare(work: Path) -> Path:
    """Fills a folder with all that the node needs, and gives it to the node's root."""
    node = work / "node"
    for folder in ("cni", "tmp", "packages"):
        (node / folder).mkdir(parents=True)
    build_images(work, node / "images")
    # Unpacked and not installed, since installing containerd would start it on the machine.
    packages = ("containerd", "runc", "containernetworking-plugins")
    run("apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", *packages, cwd=node / "packages")
    for package in (node / "packages").iterdir():
        run("dpkg", "--extract", package, node / "programs")
    shutil.copy(kubernetes_program("kubelet"), node / "programs/usr/bin")
    shutil.copy(HERE / "network.conflist", node / "cni")
    for name in ("init.sh", "containerd.toml", "kubelet.yaml"):
        (node / name).write_text((HERE / name).read_text().replace("@NODE@", str(node)))
    work.chmod(0o755)
    run("chown", "-R", f"{FIRST_ID}:{FIRST_ID}", node)
    return node


@contextmanager
def started(node: Path) -> Iterator[int]:
    """Runs the node, and gives the id of a process in its network namespace."""
    holder = subprocess.Popen(["unshare", "--user", "cat"], stdin=subprocess.PIPE)
    own = os.readlink("/proc/self/ns/user")
    wait_until("there is a user namespace", lambda: os.readlink(f"/proc/{holder.pid}/ns/user") != own)
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{holder.pid}/{name}").write_text(f"0 {FIRST_ID} 65536")
    enter = ["nsenter", f"--target={holder.pid}", "--user"]
    # Ending the first process of a pid namespace ends every other.
    unshare = ["unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup", "--kill-child"]
    with open(node / "kubelet.log", "w", encoding="utf-8") as log:
        command = [*enter, *unshare, "sh", str(node / "init.sh"), str(node)]
        first = subprocess.Popen(command, cwd=node, env={"PATH": "/usr/bin:/usr/sbin"}, stdout=log, stderr=log)
    try:
        wait_until("the node has started", lambda: (node / "started").exists() or first.poll() is not None)
        if first.poll() is not None:
            raise AssertionError(f"the node did not start:\n{(node / 'kubelet.log').read_text()}")
        yield first.pid
    finally:
        first.kill()
        first.wait()
        holder.communicate()
