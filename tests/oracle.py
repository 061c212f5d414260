"""Asking R."""

import atexit
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

# Loading lmerTest takes seconds, so one R loads it and answers each question in a fork of itself.
SERVER = """
invisible(requireNamespace("lmerTest", quietly = TRUE))
answer <- function(folder) {
    setwd(folder)
    d <<- read.csv("d.csv")
    tryCatch(
        write.csv(suppressMessages(source("question.R")$value), "answer.csv"),
        packageNotFoundError = function(error) cat(error$package, file = "lacking.txt"),
        error = function(error) cat(conditionMessage(error), file = "error.txt")
    )
}
folders <- file("stdin", "r")
while (length(folder <- readLines(folders, 1))) {
    parallel::mccollect(parallel::mcparallel(answer(folder), silent = TRUE))
    cat("answered\\n")
}
"""


@cache
def _server():
    pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE}
    server = subprocess.Popen(['Rscript', '-e', SERVER], text=True, **pipes)
    atexit.register(server.communicate)
    return server


def ask_r(code, table):
    """Run ``code`` with ``table`` as ``d``, and give its last value as a table.

    The test is skipped if R, or a package that the code needs, is not installed.
    """
    if not shutil.which('Rscript'):
        pytest.skip('R is not installed')
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder, 'd.csv'), index=False)
        Path(folder, 'question.R').write_text(code)
        print(folder, file=_server().stdin, flush=True)
        assert _server().stdout.readline() == 'answered\n'
        if (lacking := Path(folder, 'lacking.txt')).exists():
            pytest.skip(f'R lacks the package {lacking.read_text()}')
        assert not (error := Path(folder, 'error.txt')).exists(), error.read_text()
        return pd.read_csv(Path(folder, 'answer.csv'), index_col=0)


def lmer(covariates):
    terms = ' + '.join([*covariates, 'group * method', '(1 | participant_id)'])
    return f'library(lmerTest); fit <- lmer(volume_mm3 ~ {terms}, d)'
