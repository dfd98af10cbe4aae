import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.ndimage import uniform_filter1d

import tetoolkit as te
from tests.networks import PAIR, network_of

OFF_DIAGONAL = ~np.eye(4, dtype=bool)
QUICK = {"estimator": "linear", "workers": 1}


def group(rng, n, shift=0.0):
    """Networks of noise, in which the link a -> b is stronger by ``shift``."""
    values = 1 + 0.1 * rng.normal(size=(n, 4, 4))
    values[:, 0, 1] += shift
    return [network_of(each) for each in values]


def link_values(networks):
    return np.array([each["te"].values[OFF_DIAGONAL] for each in networks])


@pytest.mark.parametrize(("paired", "sizes"), [(True, (7, 7)), (False, (5, 5)), (False, (4, 6))])
def test_p_values_match_scipys_exact_test_of_t(paired, sizes):
    rng = np.random.default_rng(0)
    first, second = group(rng, sizes[0]), group(rng, sizes[1], 0.2)
    t_test = stats.ttest_rel if paired else stats.ttest_ind

    def scipy_test(reduce):
        return stats.permutation_test(
            (link_values(first), link_values(second)),
            lambda a, b, axis: reduce(np.abs(t_test(a, b, axis=axis).statistic)),
            permutation_type="samples" if paired else "independent",
            alternative="greater",
        )

    each_link = scipy_test(lambda t: t)
    result = te.compare_networks(first, second, paired=paired)
    np.testing.assert_allclose(result["p_uncorrected"].values[OFF_DIAGONAL], each_link.pvalue)
    maxima = each_link.null_distribution.max(axis=1)
    assert result["p_value"].min() == (maxima >= each_link.statistic.max() - 1e-9).mean()
    by_fdr = te.compare_networks(first, second, paired=paired, correction="fdr")
    np.testing.assert_allclose(
        by_fdr["p_value"].values[OFF_DIAGONAL], stats.false_discovery_control(each_link.pvalue)
    )


@pytest.mark.parametrize("paired", [True, False])
def test_only_the_changed_link_is_found_and_the_result_is_storable(paired, tmp_path):
    rng = np.random.default_rng(1)
    first, second = group(rng, 15), group(rng, 15, 0.3)
    result = te.compare_networks(first, second, paired=paired, n_permutations=999)
    assert np.argwhere(result["significant"].values).tolist() == [[0, 1]]
    assert result["difference"].sel(source="a", target="b") == pytest.approx(0.3, abs=0.1)
    assert result["p_value"].min() == 1 / 1000
    result.to_netcdf(tmp_path / "change.nc")
    again = te.compare_networks(first, second, paired=paired, n_permutations=999)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "change.nc"), again)


def test_without_a_difference_few_comparisons_find_one():
    rng = np.random.default_rng(2)
    results = [te.compare_networks(group(rng, 4), group(rng, 4), alpha=0.1) for _ in range(60)]
    assert sum(bool(each["significant"].any()) for each in results) <= 11  # 6 expected
    assert sum(bool((each["p_uncorrected"] <= 0.1).any()) for each in results) > 30


def test_channels_are_matched_by_name_and_a_stack_is_a_list():
    rng = np.random.default_rng(3)
    first, second = group(rng, 5), group(rng, 5, 0.5)
    turned = [each.sel(source=list("dcba")).transpose("target", ...) for each in second]
    xr.testing.assert_allclose(
        te.compare_networks(xr.concat(first, "subject"), turned), te.compare_networks(first, second)
    )


def test_a_measure_for_each_channel():
    rng = np.random.default_rng(4)
    result = te.compare_networks(group(rng, 8), group(rng, 8, 1.0), measure="out_strength")
    assert result["channel"][result["significant"]].values.tolist() == ["a"]


@pytest.mark.parametrize("correction", ["fwer", "fdr", None])
def test_networks_without_links_do_not_differ(correction):
    empty = [network_of(np.zeros((4, 4)))] * 6
    result = te.compare_networks(empty, empty, paired=True, correction=correction)
    assert (result["p_value"].values[OFF_DIAGONAL] == 1).all()


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((5, 5), {"paired": True}, "takes 6 in each"),
        ((3, 3), {}, "takes 4 in each"),
        ((0, 30), {}, "takes 4 in each"),
        ((6, 7), {"paired": True}, "as many"),
        ((6, 6), {"n_permutations": 10}, "n_permutations=20"),
        ((6, 6), {"measure": "betweeness"}, "Did you mean 'betweenness'"),
        ((6, 6), {"correction": "holm"}, "Unknown correction"),
    ],
)
def test_a_test_that_cannot_work_is_refused(sizes, options, message):
    rng = np.random.default_rng(5)
    with pytest.raises(te.InputError, match=message):
        te.compare_networks(*(group(rng, n) for n in sizes), **options)


def test_single_networks_and_other_channels_are_refused():
    networks = group(np.random.default_rng(6), 5)
    with pytest.raises(te.InputError, match="With 1 and 1 networks"):
        te.compare_networks(networks[0], networks[1])
    with pytest.raises(te.InputError, match=r"targets \['d'\]"):
        te.compare_networks(networks, [each.sel(target=list("abc")) for each in networks])


def courses(rng, n, shift=0.0):
    """Three items of smooth noise over time. The first is raised by ``shift`` in the middle."""
    values = uniform_filter1d(rng.normal(size=(n, 3, 30)), 3)
    values[:, 0, 5:25] += shift
    return xr.DataArray(values, {"time": np.arange(30) / 10}, ("subject", "channel", "time"))


def test_clusters_match_those_of_mne():
    mne = pytest.importorskip("mne")
    rng = np.random.default_rng(7)
    first, second = (courses(rng, 9, shift).isel(channel=0) for shift in (0, 0.7))
    result = te.compare_networks(first, second, paired=True, correction="cluster")
    t, clusters, p_values, _ = mne.stats.permutation_cluster_1samp_test(
        (second - first).values, n_permutations="all", out_type="indices", verbose=False
    )
    expected = np.ones(30)
    for cluster, p_value in zip(clusters, p_values, strict=True):
        expected[cluster] = p_value
    np.testing.assert_allclose(result["t"], t)
    np.testing.assert_allclose(result["p_value"], expected, atol=1 / 256)
    assert result["significant"].any()


def test_clusters_hold_the_level_and_find_a_weak_lasting_effect_more_often():
    rng = np.random.default_rng(8)

    def found(shift, correction):
        options = {"correction": correction, "n_permutations": 99}
        result = te.compare_networks(courses(rng, 8), courses(rng, 10, shift), **options)
        return bool(result["significant"].any())

    assert sum(found(0, "cluster") for _ in range(40)) <= 5
    assert sum(found(0.55, "cluster") - found(0.55, "fwer") for _ in range(30)) > 3


def test_times_that_differ_and_clusters_without_time_are_refused():
    rng = np.random.default_rng(9)
    with pytest.raises(te.InputError, match="one window="):
        te.compare_networks(courses(rng, 6), courses(rng, 6).isel(time=slice(20)))
    with pytest.raises(te.InputError, match="along time or frequency"):
        te.compare_networks(group(rng, 6), group(rng, 6), correction="cluster")


@pytest.mark.parametrize("paired", [False, True])
def test_intervals_are_students_or_welchs(paired):
    rng = np.random.default_rng(10)
    first, second = group(rng, 7), group(rng, 7, 0.2)
    result = te.compare_networks(first, second, paired=paired)
    a, b = link_values(first), link_values(second)
    variances = np.var([b - a] if paired else [a, b], axis=1, ddof=1) / 7
    dof = 6 * variances.sum(axis=0) ** 2 / (variances**2).sum(axis=0)
    expected = stats.t.interval(0.95, dof, (b - a).mean(axis=0), variances.sum(axis=0) ** 0.5)
    np.testing.assert_allclose([result[n].values[OFF_DIAGONAL] for n in ("low", "high")], expected)
    flat = [each.assign(te=each["te"] * 0) for each in first]
    assert not te.compare_networks(flat, flat, paired=paired)["high"].values[OFF_DIAGONAL].any()


def undetected(rng, n, true_te=0.0, rows=1000):
    """Networks without a link, whose evidence for a -> b is that of ``true_te`` nats."""
    z = rng.normal(size=(n, 4, 4))
    z[:, 0, 1] += np.sqrt(2 * rows * true_te)
    empty = network_of(np.zeros((4, 4))).assign_attrs(selector="calibrated")
    return [
        empty.assign(evidence=(PAIR, each), target_rows=("target", [rows] * 4))
        for each in np.where(OFF_DIAGONAL, -stats.chi2.logsf(z**2, 1), np.nan)
    ]


def test_a_search_of_many_lags_in_noise_makes_no_group_link():
    noise = np.random.default_rng(0).normal(size=(30, 3, 300))
    networks = [te.infer_network(x, max_lag=15, controls=False, **QUICK) for x in noise]
    assert not te.compare_networks(networks)["significant"].any()


def test_a_link_that_no_recording_shows_is_found_in_the_group_and_in_a_difference():
    rng = np.random.default_rng(11)
    without, weak = undetected(rng, 16), undetected(rng, 16, 0.003)
    in_group, change = te.compare_networks(weak), te.compare_networks(without, weak)
    for result in (in_group, change):
        assert np.argwhere(result["significant"].values).tolist() == [[0, 1]]
    assert change["difference"][0, 1] == pytest.approx(0.003, abs=0.0015)
    assert te.link_table(in_group)["source"].tolist() == ["a"] and in_group["prevalence"].max() == 0
    mixed = [each.assign(explained_by=(PAIR, np.full((4, 4), "mixing"))) for each in weak]
    assert not te.compare_networks(mixed)["significant"].any()


def test_longer_recordings_make_no_difference_and_noise_no_group_link():
    rng = np.random.default_rng(12)
    short, long = undetected(rng, 40, 0.01, rows=300), undetected(rng, 40, 0.01, rows=3000)
    assert not te.compare_networks(short, long, paired=True)["significant"].any()
    p_values = [te.compare_networks(undetected(rng, 8))["p_uncorrected"] for _ in range(15)]
    assert (np.array(p_values)[:, OFF_DIAGONAL] <= 0.1).mean() == pytest.approx(0.1, abs=0.06)


def test_one_group_needs_calibrated_evidence_and_enough_recordings():
    rng = np.random.default_rng(13)
    with pytest.raises(te.InputError, match="default selector"):
        te.compare_networks(group(rng, 8))
    with pytest.raises(te.InputError, match="takes 5"):
        te.compare_networks(undetected(rng, 4))


def test_evidence_that_falls_below_chance_makes_no_difference():
    rng = np.random.default_rng(14)
    lowered = [each.assign(evidence=0 * each["evidence"]) for each in undetected(rng, 20)]
    change = te.compare_networks(undetected(rng, 20), lowered, alpha=0.01)
    assert change["p_uncorrected"].max() < 0.01 and not change["significant"].any()


def test_options_of_the_default_selector_keep_its_statistic_and_text_is_refused():
    runs = [te.simulate("A", n_samples=100, seed=seed) for seed in range(6)]
    plain, optioned = (
        [te.infer_network(run, selector=selector, **QUICK) for run in runs]
        for selector in ("calibrated", te.Calibrated(max_terms=39))
    )
    xr.testing.assert_equal(te.compare_networks(plain), te.compare_networks(optioned))
    with pytest.raises(te.InputError, match="holds text"):
        te.compare_networks(plain, optioned, measure="explained_by")
    assert "t" in te.compare_networks(*([n["explained_by"] != "" for n in plain] for _ in "ab"))
