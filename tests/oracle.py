"""Asking R."""

import io
import shutil
import subprocess
from tempfile import NamedTemporaryFile

import pandas as pd
import pytest


def ask_r(code, table):
    """Run ``code`` with ``table`` as ``d``, and give its last value as a table."""
    if not shutil.which('Rscript'):
        pytest.skip('R is not installed')
    with NamedTemporaryFile(suffix='.csv') as file:
        table.to_csv(file.name, index=False)
        program = f'd <- read.csv("{file.name}"); write.csv(suppressMessages({{{code}}}))'
        done = subprocess.run(['Rscript', '-e', program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout), index_col=0)


def lmer(covariates):
    terms = ' + '.join([*covariates, 'group * method', '(1 | participant_id)'])
    return f'library(lmerTest); fit <- lmer(volume_mm3 ~ {terms}, d)'
