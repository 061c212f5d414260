"""niworkflows' workflow class, imported without the plotting library that it would load."""

import sys

# niworkflows imports matplotlib only to choose its backend, and does without if it is absent.
# That import is a sixth of a run on one scan, which draws nothing with it.
_hidden = 'matplotlib' not in sys.modules
if _hidden:
    sys.modules['matplotlib'] = None  # type: ignore[assignment]
try:
    from niworkflows.engine.workflows import LiterateWorkflow
finally:
    if _hidden:
        del sys.modules['matplotlib']

__all__ = ['LiterateWorkflow']
