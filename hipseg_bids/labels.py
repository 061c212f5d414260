"""The label values that every method's mask uses, which are FreeSurfer's."""

Region = tuple[str, str]  # side and structure

HEMIS = ('L', 'R')
SIDE_NAMES = {'L': 'left', 'R': 'right'}
HIPPOCAMPUS, AMYGDALA = 'hippocampus', 'amygdala'
STRUCTURES = (HIPPOCAMPUS, AMYGDALA)
LABELS: dict[Region, int] = {
    ('L', HIPPOCAMPUS): 17,
    ('R', HIPPOCAMPUS): 53,
    ('L', AMYGDALA): 18,
    ('R', AMYGDALA): 54,
}
HEAD, BODY, BODY_WITHOUT_TAIL, TAIL = 'head', 'body', 'body_without_tail', 'tail'
PARTS_DESC, THREE_PARTS_DESC = 'parts', 'headbodytail'  # in the names of images of subdivisions
TISSUES = ('GM', 'WM', 'CSF')

# Names that stand beside the segmenters' in tables.
CONSENSUS, MANUAL, EDITED = 'staple', 'manual', 'edited'
OK = 'ok'
UNTRACED = 'this side was not traced'  # a status, but no failure
