"""A real Slurm on the hosts of hosts.py, with its controller on the first.

with Hosts(2) as hosts, slurm(hosts) as env:
    hosts.run("h1", "srun", "-N2", "hostname", env=env)
"""

import contextlib
import os
import shutil
import subprocess

from rig import environment, require, wait_until

CONFIG = """ClusterName=test
SlurmctldHost=h1
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={here}/munge.sock
StateSaveLocation={here}
SlurmdSpoolDir={private}
SlurmctldPidFile={here}/controller.pid
SlurmdPidFile={here}/%n.pid
TmpFS={private}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
NodeName={nodes} CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@contextlib.contextmanager
def slurm(hosts):
    """Gives the environment for its clients."""
    require(all(map(shutil.which, ["munged", "slurmctld", "slurmd", "srun"])), "Slurm")
    here = hosts.directory / "slurm"
    here.mkdir()
    hosts.directory.chmod(0o711)  # munged wants a way to its socket for all users
    nodes = ",".join(hosts.names)
    (here / "slurm.conf").write_text(CONFIG.format(here=here, private=hosts.private, nodes=nodes))
    (here / "munge.key").touch(0o600)
    (here / "munge.key").write_bytes(os.urandom(128))
    # With Slurm's default mix of fences, Open MPI 4.1 now and then crashes in MPI_Init.
    env = {"SLURM_CONF": here / "slurm.conf", "SLURM_PMIX_FENCE": "ring"}
    daemons = []

    def start(host, *argv):
        with open(here / f"{argv[0]}-{host}.log", "w") as log:
            words = [*hosts.on(host), "setpriv", "--pdeathsig", "KILL", *argv]
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            daemons.append(subprocess.Popen(words, env=environment(env), cwd=here, **streams))

    def all_are_idle():
        assert [daemon.poll() for daemon in daemons] == [None] * len(daemons)
        return hosts.run("h1", "sinfo", "-h", "-o", "%t", env=env).stdout == "idle\n"

    try:
        files = [f"--{name}-file={here}/munge.{name}" for name in ("key", "pid", "seed")]
        start("h1", "munged", "--foreground", f"--socket={here}/munge.sock", *files)
        wait_until((here / "munge.sock").exists)
        start("h1", "slurmctld", "-D", "-c")
        for host in hosts.names:
            start(host, "slurmd", "-D", "-N", host)
        wait_until(all_are_idle)
        yield env
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
