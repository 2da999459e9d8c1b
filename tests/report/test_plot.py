import io
import os
import pty
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.samples import strings
from popstruct_cli.formats.results import result_tables
from popstruct_cli.formats.results.tables import table_chunks
from popstruct_cli.report.content import Ancestry, Scores, Scree
from popstruct_cli.report.figures import figure_bytes
from popstruct_cli.report.plots.ancestry_plots import ancestry_figure
from popstruct_cli.report.plots.count_plots import counts_figure
from popstruct_cli.report.plots.score_plots import scatter_figure
from popstruct_cli.report.saved import SavedResults
from popstruct_cli.report.styles import groups_of
from popstruct_cli.report.terminal import scatter_lines, scree_lines
from tests.support import COHORT, PROGRAM, popstruct, random_copies, read_table, refusal, shell, write_fileset

AWKWARD = ["<script>", "$x$", r"$\bad{$", "_under", "[red]", "\x1b[31mesc"]
SHOWN = [label.replace("\x1b", "\\x1b") for label in AWKWARD]


def write(path, table):
    Path(path).write_bytes(b"".join(table_chunks(table)))


def write_scores(path, values, first=0):
    names = strings(f"s{first + row}" for row in range(len(values)))
    write(path, {"FID": names, "IID": names} | {f"PC{pc}": column for pc, column in enumerate(values.T, 1)})


def svg_texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def scores_of(values, labels=None, projected=None):
    projected = np.zeros(len(values), bool) if projected is None else np.array(projected)
    return Scores(np.array(values, float), None if labels is None else strings(labels), projected, None)


def saved(engine, *prefixes):
    return SavedResults(prefixes, [], engine, str)


@pytest.fixture
def awkward():
    write_scores("a.eigenvec.tsv", np.random.default_rng(0).normal(size=(30, 3)))
    Path("pops.tsv").write_text("".join(f"s{row}\t{AWKWARD[row % 6]}\n" for row in range(30)))


def test_every_kind_is_drawn_from_what_the_commands_write():
    shell(f"""
        popstruct run --bfile {COHORT} --save-model --no-report --out c
        popstruct ancestry --bfile {COHORT} --sources POP1,POP2 --targets POP3 --out c
        popstruct plot c --format svg --out p
    """)
    drawn = {path.suffixes[0]: svg_texts(path.read_bytes()) for path in Path().glob("p.*.svg")}
    assert set(drawn) == {".scatter", ".pairs", ".scree", ".map", ".loadings", ".ancestry"}
    assert {"POP1 (50)", "POP3 (50)"} <= set(drawn[".scatter"]) & set(drawn[".pairs"])
    assert {"Sign-flip: 2", "MAP: 2", "Tracy-Widom (Shriner): 2"} <= set(drawn[".scree"])
    assert "MAP retains 2 PCs" in drawn[".map"]
    assert {"PC6", "1", "22"} <= set(drawn[".loadings"])
    assert {"POP1", "POP2", "POP3"} <= set(drawn[".ancestry"])


def test_labels_stay_text_in_a_plot(awkward):
    texts = svg_texts(popstruct("plot", "a", "--pops", "pops.tsv", "--format", "svg").stdout)
    assert {f"{label} (5)" for label in SHOWN} <= set(texts)


def test_labels_stay_text_in_ancestry_bars():
    ancestry = Ancestry(AWKWARD, np.eye(6), strings(AWKWARD), np.zeros(6, bool))
    texts = svg_texts(figure_bytes(ancestry_figure(ancestry), "svg"))
    assert [texts.count(label) for label in SHOWN] == [2] * 6


def test_a_terminal_gets_text_and_no_escape_of_a_label(awkward):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen([PROGRAM, "plot", "a", "--pops", "pops.tsv"], stdout=theirs, env=environment) as process:
        os.close(theirs)
        raw = b""
        try:
            while chunk := os.read(ours, 4096):
                raw += chunk
        except OSError:  # how Linux says that the other side has closed
            pass
    os.close(ours)
    text = raw.decode()
    assert process.returncode == 0
    assert all(f"{label} (5)" in text for label in SHOWN)
    assert "\x1b[38;5;" in text
    assert "\x1b[31m" not in text
    assert b"\x1b" not in popstruct("plot", "a", "--pops", "pops.tsv", "--terminal").stdout


def test_no_home_no_display_and_a_foreign_backend(awkward):
    Path("file").touch()
    environment = {"HOME": str(Path("file/home").resolve()), "MPLBACKEND": "inline", "PATH": os.environ["PATH"]}
    done = popstruct("plot", "a", "--quiet", env=environment)
    assert done.stderr == ""
    assert Image.open(io.BytesIO(done.stdout)).format == "PNG"


def test_characters_that_the_font_lacks_are_reported(awkward):
    Path("pops.tsv").write_text("IID\tpopulation\n" + "".join(f"s{row}\t日本\n" for row in range(30)), "utf-8")
    assert "--format svg" in popstruct("plot", "a", "--pops", "pops.tsv").stderr


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_the_same_figure_gives_the_same_file(kind, start):
    scores = scores_of(np.random.default_rng(0).normal(size=(6, 2)), AWKWARD)
    first, second = (figure_bytes(scatter_figure(scores, [(1, 2)]), kind, 50) for _ in range(2))
    assert first == second
    assert first.startswith(start)


def test_the_scatter_shows_the_asked_pcs_with_projected_samples_hollow():
    values = np.arange(12.0).reshape(4, 3)
    figure = scatter_figure(scores_of(values, "AABB", [False, False, False, True]), [(3, 1)])
    drawn = {
        tuple(point): line.get_markerfacecolor() == "none"
        for line in figure.axes[0].lines
        for point in line.get_xydata()
    }
    assert drawn == {(2, 0): False, (5, 3): False, (8, 6): False, (11, 9): True}


def test_a_crowd_is_thinned_but_not_its_strays_or_small_groups():
    values = np.random.default_rng(0).normal(size=(200_000, 2))
    values[-1] = 9, 9
    figure = scatter_figure(scores_of(values, ["small"] * 20 + ["large"] * 199_980), [(1, 2)])
    drawn = {tuple(point) for line in figure.axes[0].lines for point in line.get_xydata().tolist()}
    assert {*map(tuple, values[:20].tolist()), (9, 9)} <= drawn
    assert len(drawn) < 30_000
    assert len(figure_bytes(figure, "svg", 100)) < 500_000


@pytest.mark.parametrize("n_labels", [30, 72])
def test_every_label_has_its_own_style_and_fits_on_the_page(n_labels):
    labels = np.repeat([f"Population {number}" for number in range(n_labels)], 3)
    values = np.random.default_rng(0).normal(size=(len(labels), 2))
    for points in None, values:
        assert len({group.style for group in groups_of(strings(labels), len(labels), points=points)}) == n_labels
    figure = scatter_figure(scores_of(values, labels), [(1, 2)])
    box = figure.legends[0].get_window_extent()
    assert figure.axes[0].bbox.x1 <= box.x0 < box.x1 <= figure.bbox.x1
    assert 0 <= box.y0 < box.y1 <= figure.bbox.y1


def test_the_smallest_labels_share_a_group_when_styles_run_out():
    groups = groups_of(strings(["P10", "P10", "P2", "P2", "x", "y", ""]), 7, most=2)
    expected = [("P2", [2, 3]), ("P10", [0, 1]), ("2 other labels", [4, 5]), ("no label", [6])]
    assert [(group.label, list(group.members)) for group in groups] == expected


def test_each_cut_lies_after_the_last_retained_pc():
    figure = counts_figure(Scree(np.array([9.0, 5, 2, 1]), {"signflip": (2, 3), "map": ()}))
    assert [line.get_xdata()[0] for line in figure.axes[0].lines[1:]] == [3.5, 1, 0.5]  # a cross on PC1
    lines = list(scree_lines(Scree(np.array([8.0, 4, 2]), {"map": (1, 2)}), 58))
    assert [line.count("█") for line in lines] == [0, 40, 20, 0, 10]
    assert "MAP: 2" in lines[3]


def test_the_terminal_scatter_has_its_corners_right():
    scores = scores_of([[0, 1], [1, 0], [1, 1]], "ABB", [False, False, True])
    lines = list(scatter_lines(scores, 1, 2, 60, 18, colour=False))
    assert (lines[1][10], lines[1][-1], lines[10][-1]) == ("A", "b", "B")
    assert max(map(len, lines)) < 60


def test_projected_samples_are_drawn_once_wherever_they_are_listed(engine):
    values = np.random.default_rng(0).normal(size=(9, 2))
    values[8] = np.nan
    write_scores("ref.eigenvec.tsv", values[:6])
    write_scores("ref.projected.tsv", values[4:6], first=4)
    write_scores("new.projected.tsv", values[6:], first=6)
    scores = saved(engine, "ref", "new").scores(4)
    np.testing.assert_allclose(scores.values, values[:8])
    assert list(scores.projected) == [False] * 4 + [True] * 4


def test_cuts_from_another_pca_are_not_drawn(engine):
    write("a.eigenval.tsv", {"eigenvalue": [9.0, 1.0]})
    write("a.twtest.tsv", {"eigenvalue": [9.0, 1.0, 0.9], "significant": [1, 0, 0]})
    assert saved(engine, "a").scree().real == {"twtest": [1]}
    write("a.eigenval.tsv", {"eigenvalue": [5.0, 1.0]})
    assert saved(engine, "a").scree().real == {}
    assert "a.twtest.tsv" in engine.journal.warnings[0]


def test_a_run_that_allowed_for_missing_calls_keeps_its_cuts(engine):
    write_fileset("x", random_copies(3000, [40, 30], fst=0.1, missing=0.4))
    popstruct("run", "--bfile", "x", "--missing", "model", "--no-report", "--out", "x")
    scree = saved(engine, "x").scree()
    assert list(scree.real["signflip"]) == [1]
    assert not engine.journal.warnings
    assert scree.eigenvalues[0] == read_table("x.eigenval.tsv")["eigenvalue"][0]
    assert read_table("x.twtest.tsv")["eigenvalue"][0] < 0.9 * scree.eigenvalues[0]


def test_tables_are_read_back_across_chunks(monkeypatch):
    monkeypatch.setattr(result_tables, "CHUNK_BYTES", 40)
    names, values = ["007", "NA", "a#b", '"q', "1e5"] * 4, np.arange(20.0)
    values[13] = np.nan
    write("t.tsv", {"IID": names, "PC1": values, "last": names})
    Path("t.tsv").write_bytes(b"\xef\xbb\xbf" + Path("t.tsv").read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    texts, numbers = result_tables.ResultTable("t.tsv").read(["IID", "last"], ["PC1"])
    assert list(texts["IID"]) == list(texts["last"]) == names
    np.testing.assert_array_equal(numbers[:, 0], values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("FID\tIID\tPC1\na\ta\t1\nb\tb\n", "line 3: 2 cells"),
        ("FID\tIID\tPC1\n\na\ta\t0,5\n", "line 3: '0,5'"),
        ("FID\tIID\tPC1\na\ta\tinf\n", "line 2: 'inf'"),
        ("FID IID PC1\na a 1\n", "line 1: no column PC1"),
        ("FID\tIID\tPC1\n", "no rows"),
    ],
)
def test_a_damaged_table_is_refused(text, message):
    Path("t.tsv").write_text(text)
    with pytest.raises(PopstructError, match=message):
        result_tables.read_scores("t.tsv")


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("absent --out o", 1, "absent"),
        ("a --kind loadings --out o", 1, "--save-model"),
        ("a --axes 1,4 --out o", 1, "3 PCs"),
        ("a --kind pie", 2, "pie"),
        ("a --kind scatter,pairs", 2, "--out"),
        ("a --terminal --out o", 2, "--terminal"),
        ("a --dpi 1200 --memory 300M --out o", 1, "--memory"),
    ],
)
def test_refusals(awkward, arguments, status, named):
    assert named in refusal("plot", *arguments.split(), status=status)
