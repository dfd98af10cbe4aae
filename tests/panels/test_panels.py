"""Each panel without a browser: its result, its call and its refusals."""

import datetime
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tests.panels.test_mechanism import html
from tetoolkit import panels
from tetoolkit.cli import main
from tetoolkit.panels import upload
from tetoolkit.panels.layout import descendants
from tetoolkit.panels.worker import Worker
from tetoolkit.systems import SYSTEMS

QUICK = {"selector": ["la1", "calibrated"], "estimator": "linear", "n_realizations": 2}
x, noise = np.random.default_rng(0).normal(size=(2, 400))
PAIR = pd.DataFrame({"<i>x</i>": x, "y": np.roll(x, 2) + noise})


def relay(n_samples, rng, gain=0.8, delay=2, alpha=0.5):
    """y(t) = gain <x>(t - delay)"""
    x, y = rng.normal(size=(2, n_samples))
    return {"<i>x</i>": x, "y": y + gain * np.roll(x, delay)}, [[0, gain != 0], [0, 0]]


def assert_call_reproduces(panel, **names):
    shown = panel.wait().result
    names |= {"te": te}
    exec(panel.call, names)
    xr.testing.assert_equal(names["result"], shown)


def send(panel, name, content):
    now = datetime.datetime.now(datetime.UTC)
    file = {"name": name, "type": "", "size": len(content), "last_modified": now}
    panel.upload.value = [file | {"content": memoryview(content)}]
    return panel.wait()


@pytest.mark.parametrize(
    ("make", "moves"),
    [
        (lambda: panels.explorer(**QUICK), {"system": "C", "flaw": "trend", "n_samples": 128}),
        (lambda: panels.sweep("A", n_values=2, **QUICK), {"against": "flaw_size"}),
        (lambda: panels.stepper(selector=("la2", "calibrated")), {"system": "F", "step": 2}),
        (lambda: panels.estimator_lab(along="k", n_realizations=2), {"shape": "folded"}),
        (panels.flow, {"prior": 0.1, "segment": 2, "smooth": 5}),
        (lambda: panels.flow("reversing"), {"view": "windows", "n_windows": 6}),
        (lambda: panels.pitfalls(n_samples=256), {"season": 1.0}),
        (panels.your_data, {"channels": ["x2", "x3"], "samples": (20, 400)}),
    ],
    ids=[
        "explorer",
        "sweep",
        "stepper",
        "estimator_lab",
        "flow",
        "windows",
        "pitfalls",
        "your_data",
    ],
)
def test_the_call_shown_reproduces_the_result_after_a_move(make, moves):
    panel = make().wait()
    before = panel.call
    assert_call_reproduces(panel.set(**moves))
    assert panel.call != before
    labelled = [each for each in descendants(panel) if getattr(each, "description", "")]
    assert None not in [each.tooltip for each in labelled]


@pytest.mark.parametrize(
    "make",
    [
        lambda: panels.explorer("independent", **QUICK),
        lambda: panels.sweep(coupling=(0, 0.3), n_samples=(64, 128), n_values=2, **QUICK),
    ],
    ids=["explorer", "sweep"],
)
def test_every_partial_frame_can_be_drawn(make, monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda *_: None)
    panel = make()
    progress = []
    for frame in panel._run.frames:
        panel._draw(frame, panel._run.settings)
        progress.append(frame.progress)
    assert progress == sorted(progress)
    assert progress[0] < progress[-1] == 1


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_slider_of_the_explorer_changes_every_system(system, monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda *_: None)
    panel = panels.explorer(system)

    def signal_at(name, end):
        panel.set(**{name: getattr(panel.controls[name], end)})
        signal = next(panel._run.frames).data[0]
        return ((signal - signal.mean("time")) / signal.std("time")).fillna(0)

    for name in ("coupling", "observation_noise"):
        assert abs(signal_at(name, "min") - signal_at(name, "max")).max() > 0.5
    panel.close()


@pytest.mark.usefixtures("unrendered")
def test_presets_may_be_values_with_options():
    strict = te.Criterion(beta=3, average=True)
    panel = panels.explorer("F", selector=strict, estimator=te.Binning(bins=4), n_realizations=1)
    assert_call_reproduces(panel)


def test_the_explorer_puts_controls_on_a_users_system():
    panel = panels.explorer(relay, delay=(1, 7), max_lag=7, **QUICK)
    assert list(panel.controls)[1:5] == ["gain", "delay", "observation_noise", "n_samples"]
    assert_call_reproduces(panel.set(delay=7, gain=1.2), relay=relay)
    assert (panel.result["lag_rate"].sel(source="<i>x</i>", target="y", lag=7) == 1).all()
    assert "&lt;x&gt;(t - delay)" in html(panel)
    assert "&lt;i&gt;x&lt;/i&gt; → y" in html(panel)


def test_the_sweep_takes_a_users_system_and_keeps_whole_numbers_whole():
    panel = panels.sweep(relay, delay=(4, 6), n_values=3, **QUICK)
    assert_call_reproduces(panel.set(against="gain"), relay=relay)
    found = panel.result["sensitivity"].sel(selector="calibrated", gain=1.6)
    assert found.to_series().to_dict() == {4: 1, 5: 1, 6: 0}


@pytest.mark.usefixtures("unrendered")
def test_a_built_in_system_takes_options_which_lock_the_menu():
    panel = panels.explorer("var", coefficients=np.diag([0.5, 0.5], 1), **QUICK)
    assert_call_reproduces(panel)
    assert panel.result.sizes["source"] == 3
    assert panel.controls["system"].disabled


@pytest.mark.usefixtures("unrendered")
def test_an_interval_belongs_to_the_system():
    assert_call_reproduces(panels.explorer("lorenz96", interval=0.3, **QUICK))
    panel = panels.sweep("lorenz96", interval=(0.1, 0.3), n_values=2, **QUICK)
    assert panel.wait().result["interval"].values.tolist() == [0.1, 0.3]


@pytest.mark.usefixtures("unrendered")
def test_the_search_reaches_the_lags_that_a_built_in_system_is_given():
    weights = np.zeros((7, 2, 2))
    weights[6, 0, 1] = 0.8
    for panel in (
        panels.explorer("var", coefficients=weights, **QUICK),
        panels.sweep("bits", delay=(1, 4), n_values=2, **QUICK),
    ):
        assert (panel.wait().result["sensitivity"].sel(selector="calibrated") == 1).all()


def test_a_system_may_have_a_lag_but_no_option_of_the_sweep():
    def system(n_samples, rng, lag=2, alpha=0.9):
        x, y = rng.normal(size=(2, n_samples))
        return np.array([x, y + alpha * np.roll(x, lag)]), [[0, 1], [0, 0]]

    result = panels.explorer(system, lag=3, **QUICK).wait().result
    assert result["lag_rate"].sel(selector="calibrated", selected_lag=3).max() == 1
    with pytest.raises(te.InputError, match="Rename the system's argument"):
        panels.explorer(system, alpha=0.05, **QUICK)


@pytest.mark.usefixtures("unrendered")
def test_the_runs_of_a_random_network_share_the_links_that_are_shown():
    panel = panels.explorer("random", **QUICK).wait()
    assert (panel.result["is_link"].values == panel._run.frame.data[1].values).all()


@pytest.mark.usefixtures("unrendered")
def test_the_explorer_counts_the_runs_with_a_false_link():
    panel = panels.explorer("A", selector="pairwise", estimator="linear", n_realizations=5)
    fooled = (panel.result["significant"] & ~panel.result["truth"]).values.any(axis=(-2, -1))
    assert "runs with a false link" in panel._scores.value
    assert panel._scores.value.endswith(f">{fooled.mean():.2f}</span></td></tr></tbody></table>")


@pytest.mark.usefixtures("unrendered")
def test_a_stopped_sweep_keeps_its_part_and_resumes_to_the_same_whole():
    panel = panels.sweep("A", n_values=2, selector="la1", estimator="linear", n_realizations=25)
    assert panel.result["n_done"].sum() > 0
    part = panel.stop().wait().result
    assert part["n_done"].sum() < 50
    assert 'download="sweep.nc"' in html(panel)
    assert panel.resume().result["n_done"].sum() > part["n_done"].sum()
    assert_call_reproduces(panel)


@pytest.mark.parametrize("selector", [("cmi", "la2"), ("calibrated", "cmim")])
@pytest.mark.usefixtures("unrendered")
def test_the_stepper_walks_to_the_embedding_that_was_selected(selector):
    panel = panels.stepper("A", target="x3", selector=selector, estimator="linear").wait()
    for target in ("x1", "x2", "x3"):
        panel.set(target=target).wait()
        panel.set(step=panel.controls["step"].max).wait()
        for name, side in zip(selector, panel._sides.values(), strict=True):
            selected = panel.result[name]["selected"].sel(target=target).to_series()
            shown = re.findall(r">(x\d)\(t−(\d)\)</span>", side._head.value)
            assert {(source, int(lag)) for source, lag in shown} == set(selected[selected].index)


def offered(panel, control):
    return [key for _, key in panel.controls[control].options]


def test_controls_offer_only_what_works(monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda *_: None)
    panel = panels.explorer("bits", estimator="discrete")
    assert not panel.controls["selector"].toggles["disr"].disabled
    panel.set(system="A")
    assert "discrete" not in offered(panel, "estimator") and "estimator='knn'" in panel.call
    assert panel.controls["selector"].toggles["disr"].disabled
    assert not {"uniform", "pairwise", "granger", "disr"} & set(offered(panels.stepper(), "left"))
    assert "discrete" not in offered(panels.your_data(), "estimator")
    assert panels.sweep().controls["against"].label == "nothing else"


def test_a_method_that_fails_says_why_in_its_place_and_the_others_stay():
    panel = panels.explorer("A", **QUICK | {"selector": ["disr", "la1"]})
    assert panel.result["selector"].values.tolist() == ["la1"]
    assert "needs symbols" in html(panel) and "Use estimator=" not in html(panel)


def test_a_sweep_counts_failing_settings_apart():
    def fragile(n_samples, rng, gain=0.5):
        if gain > 0.9:
            raise ValueError("too much")
        return relay(n_samples, rng, gain)

    panel = panels.sweep(fragile, gain=(0, 1), n_values=3, **QUICK | {"selector": "calibrated"})
    assert "2 of 2 realizations; 1 of 3 settings fail" in html(panel.wait())


def test_a_sweep_counts_settings_until_its_first_realization_is_whole(monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda *_: None)
    panel = panels.sweep("A", n_values=3, **QUICK)
    assert re.fullmatch("First realization: [1-5] of 6 settings", next(panel._run.frames).status)


def test_a_stop_before_the_first_result_is_reported(monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda *_: None)
    assert "Stopped" in html(panels.sweep().stop().wait())


@pytest.mark.parametrize("seed", [10, 11, 12])
@pytest.mark.usefixtures("unrendered")
def test_each_pitfall_fools_granger_and_the_controls_take_false_links_away(seed):
    panel = panels.pitfalls(seed=seed)

    def count_false():
        assert all(
            each["significant"].values[each["truth"]].all() for each in panel.result.values()
        )
        found = (panel.result[name] for name in ("granger", "with controls"))
        return [int((each["significant"] & ~each["truth"]).sum()) for each in found]

    assert max(count_false()) <= 1  # each test errs in one recording of twenty
    for name in list(panel.controls)[:8]:
        panel.set(**{name: panel.controls[name].max / 2})
        by_granger, with_controls = count_false()
        assert with_controls < by_granger and with_controls <= 1, name
        assert "In truth it is no link" in panel._link.value and "te-why" in panel._link.value
        panel.set(**{name: 0})


@pytest.mark.usefixtures("unrendered")
def test_a_pitfall_is_explained_in_the_words_of_its_slider():
    panel = panels.pitfalls()
    assert all((each["significant"] == each["truth"]).all() for each in panel.result.values())
    panel.set(hum=1.5).wait()
    assert "only until the mains hum is taken out" in panel._link.value
    assert '<mark><abbr title="without the functions of time"' in panel._link.value
    panel._pick((0, 1))
    assert "x1 → x2 is a link" in panel.wait()._link.value


def test_a_click_in_the_explorer_explains_the_first_run_by_that_method():
    methods = ["granger", "la1", "calibrated"]
    panel = panels.explorer("A", **QUICK | {"selector": methods}).wait()
    for method, cell in itertools.product(methods, [(0, 1), (1, 0)]):
        first = panel.result["significant"].sel(selector=method).isel(realization=0).values
        panel._matrices._columns[method].children[1]._choose(*cell)
        assert f"{method}, first run" in panel.wait()._why.value
        assert ("is a link" in panel._why.value) == first[cell]
    assert panel.set(coupling=0.5).wait()._why.value == ""


@pytest.mark.parametrize(
    ("system", "target", "n"), [("D", "x4", 256), ("D", "x4", 32), ("G", "x3", 256)]
)
def test_each_step_of_the_default_names_its_test_and_the_last_is_the_verdict(system, target, n):
    both = ("calibrated", "calibrated")
    panel = panels.stepper(system, target=target, n_samples=n, selector=both).wait()
    side, said = panel._sides["left"], []
    for step in range(1, panel.controls["step"].max + 1):
        panel.set(step=step).wait()
        said.append(words := side._verdict.value)
        if "3. " in words:
            assert re.search("Does a|no longer helps|test is now of all", words)
            assert re.search(r"−ln p of \d", words)
            assert ("not above" in words) == bool(re.search("Drop|Stop", words))
    assert "untested" in said[0] and "Stop" in said[-2] and "Verdict" in said[-1]
    links = panel.result["calibrated"]["significant"].sel(target=target).to_series()
    assert re.findall(r">(x\d)</span>&nbsp;[^:]*: a link", said[-1]) == list(links.index[links])
    panel._ask("left", (1, 0))
    assert f"x2 → {target} is" in panel.wait()._why.value


def test_flow_takes_a_path_and_the_upload_of_the_app(tmp_path):
    PAIR.to_csv(path := tmp_path / "pair.csv", index=False)
    assert_call_reproduces(panels.flow(str(path)))
    tabs = panels.app()
    tabs.children[0].children[0].close()
    tabs.selected_index = tabs.titles.index("Your data")
    send(tabs.children[tabs.selected_index].children[0], "pair.csv", path.read_bytes())
    tabs.selected_index = tabs.titles.index("Flow in time")
    result = tabs.children[tabs.selected_index].children[0].result
    assert result["source"].values.tolist() == list(PAIR)


def test_a_click_on_a_window_explains_it():
    panel = panels.flow(view="windows").wait()
    found = panel.result["significant"].sel(source="x1", target="x2").to_series()
    for time in (found.idxmax(), found.idxmin()):
        panel._choose_window(time + 1, 0)
        assert ("x1 → x2 is a link" in panel.wait()._why.value) == found[time]
        assert "x2 → x1 is" in panel._why.value


def test_the_windows_of_a_short_recording_stay_long_enough_to_test():
    result = panels.flow(view="windows", n_samples=64, n_windows=32).result
    assert result["p_value"].sel(source="x1", target="x2").notnull().all()


def test_the_graph_of_a_wide_recording_keeps_the_channels_of_its_strongest_links():
    data = np.random.default_rng(0).normal(size=(20, 400))
    data[19, 1:] += data[17, :-1]
    panel = panels.your_data(data, channels=range(20), estimator="linear", max_lag=1).wait()
    names = panel._overview._graph.parts[0].Labels.I["text"][:16].tolist()
    assert names[-2:] == ["17", "19"] and "top 16" in html(panel)


def test_long_names_go_by_numbers_with_a_key():
    data = PAIR.set_axis(["heart rate", "respiration"], axis=1)
    overview = panels.your_data(data, estimator="linear").wait()._overview
    assert overview._matrix._rendered[0].state.xaxis[0].major_label_overrides == {0: "1", 1: "2"}
    assert re.search("1</b>heart rate.*2</b>respiration.*rows drive", overview._key.value)
    assert re.search(">heart rate<.*→ .*>respiration<", overview._links.value)


@pytest.fixture
def frames(monkeypatch):
    """Collects the frames that are posted before there is a result."""
    early, post = [], Worker.post

    def collect(worker, frame):
        if frame.result is None:
            early.append(frame)
        post(worker, frame)

    monkeypatch.setattr(Worker, "post", collect)
    return early


def test_links_are_shown_as_their_targets_finish(frames):
    panel = panels.your_data(te.simulate("chain"), estimator="linear").wait()
    n = panel.result.sizes["target"]
    assert [each.status.split(" targets")[0] for each in frames] == [
        f"{i} of {n}" for i in range(n + 1)
    ]
    for frame in frames:
        panel._draw(frame, panel._run.settings)
    xr.testing.assert_equal(frames[-1].data.network["te"], panel.result["te"])


@pytest.mark.usefixtures("unrendered")
def test_the_count_of_targets_never_falls_back(frames):
    data = te.simulate("oscillators", mixing=0.3, season=1.5, n_samples=600)
    panels.your_data(data, estimator="linear").wait()
    assert [each.status.split(" targets")[0] for each in frames] == [f"{i} of 6" for i in range(7)]


def test_a_chosen_link_shows_its_interval_response_and_spectrum():
    panel = panels.your_data(PAIR, estimator="linear").wait()
    assert re.search(r"is a link: .* at lag 2 .*TE 0\.3.*95% interval", html(panel))
    assert all(canvas.parts for canvas in panel._link._canvases.values())
    network = panel.result
    panel._pick((1, 0))
    assert panel.result is network and "is no link" in html(panel)


def press(panel, label):
    buttons = [each for each in descendants(panel._findings) if hasattr(each, "click")]
    next(each for each in buttons if label in each.description).click()


@pytest.mark.usefixtures("unrendered")
def test_a_channel_that_is_left_out_is_deselected():
    data = PAIR.assign(level=1.0)
    panel = panels.your_data(data, estimator="linear").wait()
    press(panel, "Leave out")
    assert_call_reproduces(panel, data=data)
    assert panel.controls["channels"].value == tuple(PAIR)


@pytest.mark.usefixtures("unrendered")
def test_remedies_act_once_in_the_order_of_the_command_line_and_reach_the_flow(tmp_path):
    table = PAIR.assign(y=PAIR["y"] + np.arange(400) / 20, time_s=np.arange(400) / 100)
    table.to_csv(path := tmp_path / "a.csv", index=False)
    panel = send(panels.your_data(estimator="linear"), "a.csv", path.read_bytes())
    for label in ("Use the changes", "Use the changes", "Subtract"):
        press(panel, label)
    flags = "--estimator linear --max-lag 5 --seed 0 --resample 50 --detrend --difference --out"
    assert main(["infer", str(path), *flags.split(), str(tmp_path / "net.nc")]) == 0
    xr.testing.assert_equal(panel.set(rate=50.0).result["te"], te.load(tmp_path / "net.nc")["te"])
    flow = panels.flow(source_lags=4)
    flow.use(panel.prepared())
    assert "difference(" in flow.call and "source_lags=1" in flow.call
    panel.controls["prepare"].toggles["difference"].value = False
    assert "difference(" not in panel.call


@pytest.mark.usefixtures("unrendered")
def test_remedies_move_the_controls_of_time_and_rate_and_mask_spikes():
    smooth = np.convolve(noise, np.hanning(30), "same")
    table = {"x": x + 40 * np.isin(np.arange(400), [5, 30]), "y": smooth}
    data = te.load(table, sampling_rate=1 / 600)
    panel = panels.your_data(data, estimator="linear").wait()
    for label in ("Mask 2", "Keep", "Resample to every 20 min", "Resample"):
        press(panel, label)
    assert_call_reproduces(panel, data=data)
    assert panel.controls["samples"].value == (31, 399) and "mask='outliers'" in panel.call
    assert panel.result.attrs["sampling_rate"] == pytest.approx(1 / 1200)


@pytest.mark.usefixtures("unrendered")
def test_file_options_apply_to_a_path(tmp_path):
    PAIR.to_csv(path := tmp_path / "pair.csv", index=False)
    panel = panels.your_data(path, estimator="linear")
    panel.file_options.value = "sampling_rate=100"
    assert_call_reproduces(panel)
    assert panel.result.attrs["sampling_rate"] == 100


@pytest.mark.usefixtures("unrendered")
def test_another_upload_starts_clean():
    panel = send(panels.your_data(estimator="linear"), "a.csv", PAIR.to_csv(index=False).encode())
    panel.file_options.value = "sampling_rate=100"
    assert "0.1 to 2 s" in html(panel.set(rate=50.0, max_lag=2, samples=(10, 200)).wait())
    send(panel, "b.csv", PAIR.set_axis(["p", "q"], axis=1).to_csv(index=False).encode())
    assert "sampling_rate" not in panel.call and "resample" not in panel.call
    assert "channels=['p', 'q'])" in panel.call and "max_lag=5" in panel.call
    assert "Channels: &#x27;p&#x27;" in html(panel)
    assert send(panel, "empty.csv", b"")._chosen.layout.display == "none"


def test_flow_takes_a_recording_and_keeps_its_names_as_text():
    panel = panels.flow(PAIR, target="y", source_lags=2)
    assert_call_reproduces(panel, data=PAIR)
    assert "&lt;i&gt;x&lt;/i&gt; → y" in html(panel)
    assert "same channel" in html(panel.set(source="y").wait())


def test_an_upload_with_dates_is_cut_by_dates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PAIR.set_index(pd.date_range("2020-01-01", periods=400, name="date")).to_csv("days.csv")
    panel = send(panels.your_data(), "days.csv", (tmp_path / "days.csv").read_bytes())
    assert_call_reproduces(panel.set(samples=(10, 300)))
    assert "291 of 400 samples" in html(panel)
    assert "<i>x</i>" not in html(panel)


@pytest.mark.usefixtures("unrendered")
def test_file_options_reach_the_reader_and_are_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("two.npz", first=PAIR.values, second=PAIR.values[:300])
    panel = send(panels.your_data(), "two.npz", (tmp_path / "two.npz").read_bytes())
    panel.file_options.value = "variable=open('made', 'w')"
    assert "Write the file options as in Python" in html(panel.wait())
    assert not (tmp_path / "made").exists()
    panel.file_options.value = "variable='second', sampling_rate=100"
    assert_call_reproduces(panel.set(rate=50.0))
    assert panel.result.attrs["sampling_rate"] == 50


def test_bad_uploads_are_explained_and_the_next_one_works(monkeypatch):
    panel = panels.your_data(estimator="linear")
    assert "te-error" in html(send(panel, "empty.csv", b"")).split("</style>")[1]
    content = PAIR.assign(level=1.0).to_csv(index=False).encode()
    assert "&#x27;level&#x27; is flat" in html(send(panel, "pair.csv", content))
    assert panel.result["significant"].sum() == 1
    monkeypatch.setattr(upload, "MAX_UPLOAD_BYTES", 100)
    assert "is larger than" in html(send(panel, "large.csv", content))


@pytest.mark.usefixtures("unrendered")
def test_a_large_recording_opens_on_a_part_and_says_so():
    data = np.random.default_rng(0).normal(size=(12, 5000))
    panel = panels.your_data(data, selector="la1", estimator="linear", max_lag=1).wait()
    assert "8 of 12 channels, 4,000 of 5,000 samples" in html(panel)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: panels.explorer("Z"), "Unknown system"),
        (lambda: panels.explorer(selector=["la3"]), "Did you mean"),
        (lambda: panels.explorer(coupling="strong"), "must be a number"),
        (lambda: panels.explorer(selector=[]).result, "No method"),
        (lambda: panels.explorer(relay, gian=1), "Did you mean 'gain'"),
        (lambda: panels.explorer(lambda n: n), "n_samples and seed"),
        (lambda: panels.explorer(lambda n_samples, rng, c: c).result, "needs a value"),
        (lambda: panels.sweep("Z"), "Unknown system"),
        (lambda: panels.sweep(coupling=[0.1, 0.2, 0.3]), "use te.sweep"),
        (lambda: panels.sweep(coupling=(0.5, 0.1)), "low to high"),
        (lambda: panels.stepper(selector="cmi"), "two selectors"),
        (lambda: panels.stepper(selector=("uniform", "la1")).result, "takes no steps"),
        (lambda: panels.flow(prior=-1), "prior"),
        (lambda: panels.your_data(PAIR, channels=["y"]).result, "two or more channels"),
        (lambda: panels.your_data(PAIR[["y"]]).result, "only one channel"),
        (lambda: panels.your_data(PAIR, samples=(300, 10)), "samples"),
    ],
)
def test_bad_presets_are_refused_in_words(make, words):
    with pytest.raises(te.InputError, match=words):
        make()
