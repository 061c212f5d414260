"""Head size, the reference curves and the scores against controls, without the app."""

from dataclasses import replace

import msgspec
import nibabel as nb
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import ndimage, stats

from hipseg_bids.data import DATA_DIR
from hipseg_bids.extras.centiles import scan_centiles, shipped_norms
from hipseg_bids.group.own_norms import Member, against_controls
from hipseg_bids.group.stats.predictive import predictive_z
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.head_size import TEMPLATE_FILE, HeadSize
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.single_scans import scan_of_image
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.inputs.demographics import Demographics, read_demographics
from hipseg_bids.labels import LABELS
from hipseg_bids.measures.centiles import Sizes
from hipseg_bids.measures.norms import Conditions, fit_curves
from hipseg_bids.segmenters.builtin.hipnet import SEGMENTER as HIPNET
from hipseg_bids.versions import digest, weights_of
from tests.atrophy import shrink

TOTAL, ASYMMETRY = ('hippocampus', 'total'), ('hippocampus', 'asymmetry')
ADULT, USUAL_HEAD = Demographics(50.0, 'F'), HeadSize(1.45e6)


def volumes(left=3800.0, right=None):
    sides = {'L': left, 'R': right or left}
    return {(hemi, name): sides[hemi] / (4 if name == 'amygdala' else 1) for hemi, name in LABELS}


def centiles(person=ADULT, **changes):
    sizes = Sizes(method='hipnet', version=HIPNET.version, volumes=volumes(), head=USUAL_HEAD)
    return scan_centiles('scan', replace(sizes, **changes), person)


def test_the_shipped_norms_belong_to_the_shipped_weights():
    norms, advice = shipped_norms(), 'run the training stage norms again; see docs/training.md'
    assert (norms.method, norms.weights) == ('hipnet', weights_of(HIPNET.version)), advice
    assert norms.head_template == digest([DATA_DIR / TEMPLATE_FILE]), advice
    assert norms.scanned > 150, 'give the stage --nichart'


def test_the_curves_recover_a_known_population_and_ignore_faulty_outlines():
    random = np.random.default_rng(0)

    def people(count):
        for age, male in zip(
            random.uniform(20, 85, count), random.random(count) < 0.5, strict=True
        ):
            head = 1.4e6 * np.exp(0.12 * male + random.normal(0, 0.08))
            mean = 3900 * (head / 1.45e6) ** 0.6 * np.exp(-1e-4 * max(age - 40, 0) ** 2)
            size = mean * (1 + (0.04 + age / 1500) * random.normal())
            yield (
                Conditions(age, 'FM'[int(male)], head),
                volumes(size, size * random.normal(1, 0.04)),
            )

    conditions, sizes = map(list, zip(*people(2000), strict=True))
    sizes[:10] = [volumes(1500.0)] * 10
    norms = msgspec.structs.replace(shipped_norms(), models=fit_curves(conditions, sizes))
    unseen = list(people(2000))
    for unknown in {}, {'sex': None}, {'sex': None, 'head_mm3': None}, {'scaled': True}:
        for decades in (2, 3), (7, 8):
            z = [
                norms.expect(('hippocampus', 'L'), replace(each, **unknown)).z(
                    own['L', 'hippocampus']
                )
                for each, own in unseen
                if each.age // 10 in decades
            ]
            assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.13), (unknown, decades)


def test_a_centile_follows_age_head_size_and_side():
    usual = centiles()
    assert usual[TOTAL].centile == pytest.approx(100 * stats.norm.cdf(usual[TOTAL].z))
    assert usual[TOTAL].interval[0] < usual[TOTAL].centile < usual[TOTAL].interval[1]
    assert centiles(Demographics(80.0, 'F'))[TOTAL].z > usual[TOTAL].z + 0.5
    assert centiles(head=HeadSize(1.7e6))[TOTAL].z < usual[TOTAL].z - 0.5
    assert centiles(volumes=volumes(2660.0, 3800.0))[ASYMMETRY].z < -2.5
    assert centiles(volumes=volumes(3800.0, 2660.0))[ASYMMETRY].z > 2.5


def test_scaling_a_scan_to_a_template_does_not_move_its_centiles():
    one, other = (
        centiles(volumes=volumes(3800 * scale), head=HeadSize(1.45e6 * scale, scaled=True))
        for scale in (1, 1.4)
    )
    assert one[TOTAL].z == pytest.approx(other[TOTAL].z, abs=1e-3)
    assert 'scaled to a template' in other[TOTAL].reference


@pytest.mark.parametrize(
    ('changes', 'reason'),
    [
        ({'person': Demographics()}, 'no age'),
        ({'person': Demographics(12.0)}, 'only the ages'),
        ({'person': Demographics(95.0)}, 'only the ages'),
        ({'method': 'synth'}, 'do not hold for synth'),
        ({'version': '0.2.0+0badf00d'}, 'do not hold for version'),
        ({'head': HeadSize(2.15e6)}, 'no head of 2,150 ml'),
        ({'volumes': {('R', 'hippocampus'): 3800.0}}, 'no mask of the left'),
    ],
)
def test_what_the_norms_do_not_cover_has_a_reason_and_no_centile(changes, reason):
    found = centiles(**changes)[TOTAL]
    assert (found.z, found.centile, found.reference) == (None, None, None)
    assert reason in found.reason


def test_a_control_is_scored_as_a_regression_on_the_others_predicts_it():
    random = np.random.default_rng(1)
    design, values = sm.add_constant(random.normal(size=(16, 2))), random.normal(size=16)
    left_out = np.array([*range(12), 3, 0, -1, -1])  # 12 controls, two later visits, two patients
    for index, z in enumerate(predictive_z(design, values, left_out)):
        others = np.setdiff1d(range(12), left_out[index])
        fit = sm.OLS(values[others], design[others]).fit()
        predicted = fit.get_prediction(design[[index]])
        t = (values[index] - predicted.predicted_mean[0]) / predicted.se_obs[0]
        assert z == pytest.approx(stats.norm.ppf(stats.t.cdf(t, fit.df_resid)))


def study_of(method, sites):
    """Give 30 controls and a patient with 30 % less at each site, whose scanner has a gain."""
    random = np.random.default_rng(2)
    for site, gain in sites.items():
        for index in range(31):
            size = 3800 * gain * (random.normal(1, 0.07) if index else 0.7)
            own = centiles(
                Demographics(random.uniform(30, 45) if index else 40.0, 'FM'[index % 2]),
                method=method,
                volumes=volumes(size, size * random.normal(1, 0.03)),
            )
            yield Member(own, f'{site}{index}', site, is_control=index > 0)


@pytest.mark.parametrize('method', ['hipnet', 'freesurfer'])
def test_controls_take_out_each_sites_gain(method):
    members = list(study_of(method, {'A': 0.92, 'B': 1.08}))
    totals = [own[2] for own in against_controls(members, 'dx=CN')]
    for site, (patient, *controls) in zip('AB', (totals[:31], totals[31:]), strict=True):
        z = [each.z for each in controls]
        assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.25)
        assert patient.z < -2.5
        assert f'30 controls of site {site} (dx=CN)' in patient.reference
        assert ('recalibrated' in patient.reference) == (method == 'hipnet')


def test_controls_serve_only_their_own_method_and_ages():
    members = list(study_of('freesurfer', {None: 1}))
    for scan in centiles(Demographics(80.0), method='freesurfer'), centiles(method='first'):
        assert against_controls([Member(scan, 'x', None, False), *members], '')[0][2].z is None
    assert against_controls(members[:9], '')[0][2].z is None


def test_each_visit_has_its_own_age(tmp_path):
    (tmp_path / 'participants.tsv').write_text('participant_id\tAge\tgender\n1\t70\tf\n2\t60\t?\n')
    for session in 'abcd':
        (tmp_path / f'sub-1/ses-{session}').mkdir(parents=True)
    (tmp_path / 'sub-1/sub-1_sessions.tsv').write_text(
        'session_id\tacq_time\tage\na\t2010-01-01\tn/a\nb\t2013-01-01\tn/a\nc\t2015-01-01\t75.5\n'
    )
    visits = [('sub-1', 'ses-b'), ('sub-1', 'ses-c'), ('sub-2', None), ('sub-3', None)]
    found = read_demographics(tmp_path, visits, ['ses-a', 'ses-b', 'ses-c', 'ses-d'])
    assert [each.age for each in found.values()] == [pytest.approx(73, abs=0.01), 75.5, 60, None]
    assert [each.sex for each in found.values()] == ['F', 'F', None, None]
    (tmp_path / 'participants.tsv').write_text('participant_id\tage\n2\tsixty\n3\t50\n')
    faulty = read_demographics(tmp_path, visits)['sub-2', None]
    assert faulty.age is None
    assert 'sixty' in faulty.no_age
    assert str(tmp_path) not in faulty.no_age


def test_head_size_follows_the_scale_and_knows_a_template(brain, scan):
    smaller = locate(Volume(brain.data, np.diag([0.9, 0.95, 1, 1]) @ brain.affine)).head_size
    assert smaller.mm3 / scan.location.head_size.mm3 == pytest.approx(0.9 * 0.95, rel=0.01)
    assert not smaller.scaled
    assert locate(read_scan(template_path())).head_size.scaled


def test_stripping_moves_no_centile_and_a_loss_on_one_side_does(data_dir):
    def measured(image):
        scan = scan_of_image(nb.Nifti1Image(image.data, image.affine))
        found = HIPNET.segment(scan)
        return found, centiles(volumes=found.reported_mm3, head=scan.location.head_size)

    head = read_scan(next(data_dir.glob('aomic/sub-0001/anat/*_T1w.nii.gz')))
    classes = read_scan(
        next(data_dir.glob('aomic/derivatives/spm12/sub-0001/anat/*G2_dseg.nii.gz'))
    )
    brain = ndimage.binary_closing(np.isin(classes.sample(head.grid, order=0), (1, 2, 3)))
    found, whole = measured(head)
    stripped = measured(Volume(head.data * brain, head.affine))[1]
    assert stripped.conditions.head_mm3 == pytest.approx(whole.conditions.head_mm3, rel=0.02)
    assert stripped[TOTAL].z == pytest.approx(whole[TOTAL].z, abs=0.3)
    shrunk, _ = shrink(head, found.labels.whole(head.grid.shape) == 17, 30)
    assert measured(shrunk)[1][ASYMMETRY].z < -2.5
