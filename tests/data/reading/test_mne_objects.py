import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tetoolkit as te
from tests.data.inputs import XY, links, pair

mne, edfio = pytest.importorskip("mne"), pytest.importorskip("edfio")
mne.set_log_level("error")
VALUES = np.random.default_rng(0).normal(size=(4, 3000))


def noise(kinds="eeg", first_samp=0):
    return mne.io.RawArray(VALUES.copy(), mne.create_info(list("xyzw"), 100, kinds), first_samp)


def around_stimuli(raw, **options):
    onsets = 20 + np.random.default_rng(1).integers(40, 70, 50).cumsum()
    events = np.column_stack([onsets, 0 * onsets, 1 + onsets % 2])
    return mne.Epochs(raw, events, tmin=-0.2, tmax=0.8, **options), np.ptp(onsets) + 101


@pytest.mark.parametrize("options", [{}, {"detrend": 1}, {"preload": True, "baseline": None}])
def test_overlapping_epochs_of_noise_count_once_and_have_no_links(options):
    epochs, n_samples = around_stimuli(noise(), **options)
    network = te.infer_network(te.load(epochs), max_lag=3, alpha=0.01)
    assert network.attrs["n_rows"] == n_samples - 3
    assert not links(network)


def test_resampled_epochs_overlap_and_made_up_ones_do_not():
    epochs, n_samples = around_stimuli(noise(), preload=True)
    for slow in (te.resample(epochs, 50), epochs.copy().resample(50)):
        value = te.transfer_entropy(slow, **XY, estimator="linear")
        assert value.attrs["n_rows"] == pytest.approx(n_samples / 2, rel=0.02)
    made_up = mne.EpochsArray(VALUES.reshape(30, 4, 100), epochs.info)
    assert "trial_start" not in te.load(made_up).coords


def test_trials_keep_their_numbers_and_lazy_epochs_stay_as_they_are():
    raw = noise().set_annotations(mne.Annotations([2.5], [0.1], ["BAD_blink"]))
    epochs = mne.make_fixed_length_epochs(raw, 1)
    assert te.load(epochs)["trial"].values.tolist() == [0, 1, *range(3, 30)]
    assert len(epochs.events) == 30


@pytest.mark.parametrize(
    ("description", "is_join"),
    [("New Segment/", 1), ("boundary", 1), ("BAD boundary", 1), ("phrase_boundary", 0)],
)
def test_only_joins_split_a_recording(description, is_join):
    raw = noise(first_samp=500).set_annotations(mne.Annotations([10], [0], [description]))
    assert te.load(raw).count("time").values[0].tolist() == ([1000, 2000] if is_join else 3000)


def test_a_bad_annotation_blanks_only_its_channels():
    bad = mne.Annotations([1, 5], [0.5, 0.1], ["BAD_pop", "bad move"], ch_names=[["y"], []])
    data = te.load(noise().set_annotations(bad))
    assert data.isnull().sum("time").values.tolist() == [10, 60, 10, 10]


def test_pending_projectors_apply_to_raw_as_to_epochs():
    raw = noise().set_eeg_reference(projection=True)
    np.testing.assert_allclose(te.load(raw), VALUES - VALUES.mean(axis=0), atol=1e-12)
    epochs = te.load(mne.make_fixed_length_epochs(raw, 1))
    np.testing.assert_allclose(epochs.values.reshape(4, -1), te.load(raw), atol=1e-12)
    np.testing.assert_array_equal(raw.get_data(), VALUES)


def test_reference_and_system_channels_are_left_out_unless_named():
    raw = noise(["mag", "ref_meg", "syst", "ecg"])
    assert te.load(raw)["channel"].values.tolist() == ["x", "w"]
    assert "'y', 'z'" in te.load(raw).attrs["reading"]
    np.testing.assert_array_equal(te.load(raw, channels=["y", "x"]), VALUES[[1, 0]])


def test_fif_files_under_any_name_and_a_spectrum(tmp_path):
    epochs = around_stimuli(noise())[0]
    epochs.save(tmp_path / "epochs.fif")
    epochs.average().save(tmp_path / "one-ave.fif")
    mne.write_evokeds(tmp_path / "two-ave.fif", epochs.average(by_event_type=True))
    assert te.load(tmp_path / "epochs.fif").shape == (4, 50, 101)
    assert te.load(tmp_path / "one-ave.fif").shape == (4, 101)
    with pytest.raises(te.InputError, match="variable='1'"):
        te.load(tmp_path / "two-ave.fif")
    assert te.load(tmp_path / "two-ave.fif", variable="1").shape == (4, 101)
    with pytest.raises(te.InputError, match="Spectrum holds no signals"):
        te.infer_network(noise().compute_psd())


def write_edf(path, signals, **options):
    signals = [edfio.EdfSignal(v, rate, label=name) for name, (v, rate) in signals.items()]
    edfio.Edf(signals, **options).write(path)
    return path


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 5]), st.integers(2, 16), st.sampled_from("xy"))
def test_mixed_rates_give_the_channels_at_the_slowest(tmp_path_factory, seed, rate, factor, fast):
    frame = pair(300, seed=seed)
    detail = np.random.default_rng(seed).normal(size=(300, factor))
    detail += frame[[fast]].to_numpy() - detail.mean(axis=1, keepdims=True)
    signals = {name: (frame[name].to_numpy(), rate) for name in frame}
    signals[fast] = detail.ravel(), rate * factor
    path = write_edf(tmp_path_factory.mktemp("edf") / "a.edf", signals)
    with pytest.raises(te.InputError, match=rf"at {rate * factor} Hz.*sampling_rate={rate}\."):
        te.infer_network(mne.io.read_raw(path))
    data = te.load(path, sampling_rate=rate)
    np.testing.assert_allclose(data, frame.T, atol=1e-3)
    assert links(te.infer_network(data, estimator="linear", alpha=1e-4)) == {("x", "y")}
    for name, (values, own_rate) in signals.items():
        alone = te.load(path, channels=[name])
        np.testing.assert_allclose(alone[0], values, atol=1e-3)
        assert alone.attrs["sampling_rate"] == own_rate


def test_mixed_rates_in_a_raw_that_was_picked_and_cropped(tmp_path):
    signals = {"a": (VALUES[0], 50), "b": (VALUES[1, :1200], 20), "c": (VALUES[2, :1200], 20)}
    raw = mne.io.read_raw(write_edf(tmp_path / "a.edf", signals), preload=True)
    data = te.load(raw.pick(["c", "b"]).crop(9.5))
    np.testing.assert_allclose(data[:, 100:-100], VALUES[[2, 1], 300:1100], atol=0.02)


def test_epochs_of_mixed_rates_are_refused_with_remedies_that_work(tmp_path):
    signals = {"a": (VALUES[0], 50), "b": (VALUES[1, :600], 10)}
    raw = mne.io.read_raw(write_edf(tmp_path / "a.edf", signals), preload=True)
    with pytest.raises(te.InputError, match=r"raw.resample\(10\)"):
        te.load(mne.make_fixed_length_epochs(raw, 2))
    assert te.load(mne.make_fixed_length_epochs(raw.copy().pick("a"), 2)).shape == (1, 30, 100)
    assert te.load(mne.make_fixed_length_epochs(raw.resample(10), 2)).shape == (2, 30, 20)


def test_the_pauses_of_a_discontinuous_edf_start_trials(tmp_path):
    bad = [edfio.EdfAnnotation(25, 1, "BAD")]
    path = write_edf(tmp_path / "a.edf", {"x": (VALUES[0], 100)}, annotations=bad)
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    for second in range(29, 19, -1):
        content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 3))
    path.write_bytes(content)
    data = te.load(path)[0]
    assert data.count("time").values.tolist() == [2000, 900]
    assert data[1, 200:300].isnull().all()
