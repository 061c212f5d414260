"""Stand-ins for Docker and Apptainer, which map the mounted paths back and run on the host.

They follow Docker's manual and Apptainer 1.4.5. The images follow the Dockerfile of each tool,
at the version that its stand-in names.
"""

import argparse
import json
import os
import sys
from pathlib import Path

ENTRY_POINTS = {'fastsurfer': 'run_fastsurfer.sh', 'assemblynet': 'assemblynet'}
# In these images only the entry script puts the program on the PATH.
ACTIVATORS = {'hippunfold:v2': '/app/entrypoint.sh', 'hippmapper': '/usr/local/bin/_entrypoint.sh'}


def parse(values, switches, lists):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for names, action in (values, 'store'), (switches, 'store_true'), (lists, 'append'):
        for name in names.split():
            parser.add_argument(name, action=action)
    parser.add_argument('image')
    parser.add_argument('command', nargs=argparse.REMAINDER)
    return parser.parse_args(sys.argv[2:])


def start(image, command, bindings, variables, folder):
    def on_host(word):
        for host, inside, *_ in (binding.split(':') for binding in bindings):
            if word.startswith(inside):
                return host + word.removeprefix(inside)
        return word

    if activator := looked_up(ACTIVATORS, image):
        assert command.pop(0) == activator, 'executable file not found in $PATH'
    pairs = (variable.split('=', 1) for variable in variables)
    os.environ.update({name: on_host(value) for name, value in pairs})
    os.chdir(on_host(folder))
    program = Path(os.environ['IMAGE_BIN'], command[0])
    os.execv(program, [program, *map(on_host, command[1:])])


def looked_up(table, image):
    return next((value for name, value in table.items() if name in Path(image).name), None)


def note_call():
    with Path(os.environ['ENGINE_CALLS']).open('a') as stream:
        print(json.dumps(sys.argv[1:]), file=stream)


def docker():
    note_call()
    rootless = 'ROOTLESS' in os.environ
    if sys.argv[1] == 'info':
        print(' Security Options:\n  seccomp\n' + '  rootless\n' * rootless + '  cgroupns')
    if sys.argv[1] == 'image':
        entry_point = looked_up(ACTIVATORS | ENTRY_POINTS, sys.argv[-1])
        print(os.environ.get('IMAGE_ID', 'sha256:1'), json.dumps(entry_point and [entry_point]))
        sys.exit('unpulled' in sys.argv[-1])
    if sys.argv[1] == 'run':
        values = '--pull --network --name --user --workdir --entrypoint --gpus'
        given = parse(values, '--rm', '--volume --env')
        assert given.user == '0:0' or not rootless, 'Permission denied'
        program = given.entrypoint or looked_up(ENTRY_POINTS, given.image)
        start(given.image, [program, *given.command], given.volume, given.env, given.workdir)


def apptainer():
    note_call()
    if sys.argv[1] == 'inspect':
        return print(f'OCI_ENTRYPOINT=\'"{looked_up(ACTIVATORS | ENTRY_POINTS, sys.argv[-1])}"\'')
    given = parse('--workdir --pwd --home --no-mount', '--containall --nv', '--bind --env')
    assert 'hippmapper' not in given.image or given.no_mount == 'tmp', 'its code lies in /tmp'
    first = [looked_up(ENTRY_POINTS, given.image)] if sys.argv[1] == 'run' else []
    bindings = [given.home, *(given.bind or [])]
    return start(given.image, [*first, *given.command], bindings, given.env, given.pwd)
