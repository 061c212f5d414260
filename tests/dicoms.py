"""Writing a volume as DICOM, in the forms in which scanners and archives store it."""

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)

from hipseg_bids.imaging.grids import Volume

PATIENT = {
    'PatientName': 'Quillfeather^Zenobia',
    'PatientID': 'MRN7734120',
    'PatientBirthDate': '19510423',
    'PatientSex': 'F',
    'PatientAge': '068Y',
    'StudyDate': '20190817',
    'StudyTime': '101112',
    'StudyInstanceUID': '1.2.826.0.1.3680043.8.498.55512345',
    'AccessionNumber': 'ACC9918273',
    'InstitutionName': 'Saint Ombersley',
    'ImageComments': 'Quillfeather, ward 9',
}
SECRETS = ['quillfeather', 'zenobia', '7734120', '9918273', 'ombersley', '55512345']
SECRETS += ['19510423', '1951-04-23', '20190817', '2019-08-17']
MPRAGE = {
    'Modality': 'MR',
    'Manufacturer': 'SIEMENS',
    'SeriesDescription': 't1_mprage_tra',
    'ImageType': ['ORIGINAL', 'PRIMARY', 'M', 'ND'],
    'MRAcquisitionType': '3D',
    'PatientPosition': 'HFS',
    'EchoTime': 3,
    'RepetitionTime': 2300,
    'InversionTime': 900,
    'SamplesPerPixel': 1,
    'PhotometricInterpretation': 'MONOCHROME2',
    'BitsAllocated': 16,
    'BitsStored': 16,
    'HighBit': 15,
    'PixelRepresentation': 0,
}
# A stack that shows no head, for tests that go no further than the headers or the conversion.
BLOCK = Volume(np.arange(8 * 6 * 20).reshape(8, 6, 20), np.diag([1.0, 1.1, 1.2, 1]))


def leaked(texts):
    """List the patient's names, dates and identifiers that occur in any of some texts."""
    whole = '\n'.join(texts).lower()
    return [each for each in SECRETS if each in whole]


def slices(volume, number=5, **attributes):
    """Give a data set for each plane of the third axis, without the attributes that are None."""
    lps = np.diag([-1, -1, 1, 1]) @ volume.affine
    sizes = np.linalg.norm(lps[:3, :3], axis=0)
    shared = PATIENT | MPRAGE | {'SeriesNumber': number, 'SeriesInstanceUID': generate_uid()}
    shared |= {
        'Columns': volume.data.shape[0],
        'Rows': volume.data.shape[1],
        'PixelSpacing': _decimals(sizes[1::-1]),
        'SliceThickness': _decimals(sizes)[2],
        'ImageOrientationPatient': _decimals((lps[:3, :2] / sizes[:2]).T.ravel()),
        'SOPClassUID': MRImageStorage,
    }
    return [
        _dataset(
            shared | attributes,
            SOPInstanceUID=generate_uid(),
            InstanceNumber=index + 1,
            ImagePositionPatient=_decimals((lps @ [0, 0, index, 1])[:3]),
            PixelData=plane.astype('<u2').tobytes(),
        )
        for index, plane in enumerate(volume.data.T)
    ]


def as_enhanced(planes):
    """Join slices in one multi-frame data set."""
    whole = _dataset({each.keyword: each.value for each in planes[0]})
    macros = {
        'PixelMeasuresSequence': ('PixelSpacing', 'SliceThickness'),
        'PlaneOrientationSequence': ('ImageOrientationPatient',),
        'PlanePositionSequence': ('ImagePositionPatient',),
    }
    whole.SharedFunctionalGroupsSequence = [Dataset()]
    whole.PerFrameFunctionalGroupsSequence = [
        _dataset(
            {
                macro: [_dataset({key: plane.get(key) for key in keys})]
                for macro, keys in macros.items()
            },
            FrameContentSequence=[_dataset({'InStackPositionNumber': plane.InstanceNumber})],
        )
        for plane in planes
    ]
    for keyword in (key for keys in macros.values() for key in keys):
        del whole[keyword]
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedMRImageStorage, len(planes)
    whole.PixelData = b''.join(plane.PixelData for plane in planes)
    return [whole]


def write(folder, datasets, syntax=ExplicitVRLittleEndian):
    """Write files without an extension, whose names are not in the order of the slices."""
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        if syntax.is_compressed:
            dataset.compress(syntax)
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(folder / f'IM{generate_uid()[-12:]}', enforce_file_format=True)
    return folder


def _dataset(attributes, **more):
    dataset = Dataset()
    dataset.update({key: value for key, value in (attributes | more).items() if value is not None})
    return dataset


def _decimals(values):
    return [f'{value:.6f}' for value in values]
