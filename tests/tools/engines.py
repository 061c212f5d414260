"""Stand-ins for Docker and Apptainer, which map the mounted paths back and run on the host."""

import argparse
import json
import os
import sys
from pathlib import Path

ENTRY_POINTS = {'fastsurfer': 'run_fastsurfer.sh', 'assemblynet': 'assemblynet'}


def parse(values, switches, lists):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for names, action in (values, 'store'), (switches, 'store_true'), (lists, 'append'):
        for name in names.split():
            parser.add_argument(name, action=action)
    parser.add_argument('image')
    parser.add_argument('command', nargs=argparse.REMAINDER)
    return parser.parse_args(sys.argv[2:])


def start(command, bindings, variables, folder):
    def on_host(word):
        for host, inside, *_ in (binding.split(':') for binding in bindings):
            if word.startswith(inside):
                return host + word.removeprefix(inside)
        return word

    pairs = (variable.split('=', 1) for variable in variables)
    os.environ.update({name: on_host(value) for name, value in pairs})
    os.chdir(on_host(folder))
    program = Path(os.environ['IMAGE_BIN'], command[0])
    os.execv(program, [program, *map(on_host, command[1:])])


def entry_point(image):
    return next(command for name, command in ENTRY_POINTS.items() if name in image)


def note_call():
    with Path(os.environ['ENGINE_CALLS']).open('a') as stream:
        print(json.dumps(sys.argv[1:]), file=stream)


def docker():
    note_call()
    if sys.argv[1] == 'image':
        sys.exit('unpulled' in sys.argv[-1])
    if sys.argv[1] == 'run':
        values = '--pull --network --name --user --workdir --entrypoint --gpus'
        given = parse(values, '--rm', '--volume --env')
        program = given.entrypoint or entry_point(given.image)
        start([program, *given.command], given.volume, given.env, given.workdir)


def apptainer():
    note_call()
    given = parse('--workdir --pwd --home', '--containall --nv', '--bind --env')
    first = [entry_point(Path(given.image).name)] if sys.argv[1] == 'run' else []
    start([*first, *given.command], [given.home, *given.bind], given.env, given.pwd)
