"""A one-node Slurm cluster on loopback, whose files all lie in one folder."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

CONFIG = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES
"""


def free_port():
    with socket.create_server(('127.0.0.1', 0)) as server:
        return server.getsockname()[1]


def wait_for(command, answer, env, seconds=300):
    deadline = time.monotonic() + seconds
    while (
        done := subprocess.run(command, env=env, capture_output=True, text=True)
    ).stdout != answer:
        assert time.monotonic() < deadline, done
        time.sleep(0.3)


@contextmanager
def cluster(home):
    """Start the daemons, and give the environment in which Slurm's commands reach them."""
    host = socket.gethostname().split('.')[0]
    (home / 'slurm.conf').write_text(
        CONFIG.format(home=home, host=host, ports=(free_port(), free_port()))
    )
    (home / 'key').write_bytes(secrets.token_bytes(64))
    (home / 'key').chmod(0o600)
    env = os.environ | {'SLURM_CONF': str(home / 'slurm.conf')}
    munged = ['munged', '--foreground', '--force', f'--socket={home}/munge.socket']
    munged += [f'--{name}-file={home}/{name}' for name in ('key', 'pid', 'seed')]
    with ExitStack() as stack:
        log = stack.enter_context((home / 'daemons.log').open('w'))
        for command in munged, ['slurmctld', '-D'], ['slurmd', '-D', '-N', host]:
            daemon = subprocess.Popen(command, env=env, stdout=log, stderr=log)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)
            wait_for(['ls', home / 'munge.socket'], f'{home}/munge.socket\n', env, 20)
        wait_for(['sinfo', '--noheader', '--format=%T'], 'idle\n', env, 60)
        yield env
