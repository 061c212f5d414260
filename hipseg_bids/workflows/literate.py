"""niworkflows' workflow class, imported without the plotting library that it would load."""

from hipseg_bids.importing import hidden

# niworkflows imports matplotlib only to choose its backend, and does without if it is absent.
# That import is a sixth of a run on one scan, which draws nothing with it.
with hidden('matplotlib'):
    from niworkflows.engine.workflows import LiterateWorkflow

__all__ = ['LiterateWorkflow']
