"""Asking R."""

import io
import re
import shutil
import subprocess
from tempfile import NamedTemporaryFile

import pandas as pd
import pytest


def ask_r(code, table):
    """Run ``code`` with ``table`` as ``d``, and give its last value as a table.

    The test is skipped if R, or a package that the code needs, is not installed.
    """
    if not shutil.which('Rscript'):
        pytest.skip('R is not installed')
    with NamedTemporaryFile(suffix='.csv') as file:
        table.to_csv(file.name, index=False)
        program = f'd <- read.csv("{file.name}"); write.csv(suppressMessages({{{code}}}))'
        handler = 'function(error) stop("lacks package ", error$package, call. = FALSE)'
        program = f'tryCatch({{{program}}}, packageNotFoundError = {handler})'
        done = subprocess.run(['Rscript', '-e', program], capture_output=True, text=True)
    if lacking := re.search(r'lacks package (\S+)', done.stderr):
        pytest.skip(f'R lacks the package {lacking[1]}')
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout), index_col=0)


def lmer(covariates):
    terms = ' + '.join([*covariates, 'group * method', '(1 | participant_id)'])
    return f'library(lmerTest); fit <- lmer(volume_mm3 ~ {terms}, d)'
