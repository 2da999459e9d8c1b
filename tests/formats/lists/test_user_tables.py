"""Sample lists, population tables and variant lists, as users type and export them."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import TextColumn
from popstruct_cli.formats.lists.id_lists import default_populations, read_populations, read_sample_list
from popstruct_cli.formats.lists.list_names import ListNames
from popstruct_cli.formats.lists.user_table import read_rows
from popstruct_cli.formats.lists.variant_lists import read_variant_list
from popstruct_cli.simulate.layout import variants_at
from tests.support import popstruct, random_copies, write_fileset

SAMPLES = Samples.unrelated(["f1", "f1", "f2", "f3", "f3", "f4"], ["ann", "007", "a#b", "NA", "twin", "twin"])
UNIQUE = SAMPLES.take(np.arange(4))
LABELS = ["Han Chinese", "Sámi", "Han Chinese", "Yoruba"]


def saved(content, encoding="utf-8"):
    Path("list.txt").write_bytes(content.encode(encoding))
    return "list.txt"


@pytest.mark.parametrize(
    "text",
    [
        "ann\na#b\n",
        "f1 ann\nf2\ta#b",
        "#FID\tIID\nf1\tann\nf2\ta#b\n",
        "IID\nann\nann\n\na#b\n",
        "\ufeffann\r\na#b\r\n",
        "ann\ra#b\r",
        "Cases, March\n\nSample ID;Age\nann;3\n;\na#b;4\n",
        '"","FID","IID"\n"1","f1","ann"\n"2","f2","a#b"\n',
        '"FID" "IID"\n"1" "f1" "ann"\n"2" "f2" "a#b"\n',
        "IID,FID\nann,f1\na#b,f2\n",
        "f1 ann 0 0 1 -9\nf2 a#b 0 0 1 -9\n",
        "ann CEU\na#b YRI\n",
        "0 ann\n0 a#b\n",
        "ann ann\na#b a#b\n",
        "f1 ann\na#b\n",
        "ann, a#b\n",
        "# chosen by hand\nann\na#b\xa0\n",
    ],
)
def test_sample_lists_in_any_layout_name_the_same_samples(text):
    journal = Journal()
    assert read_sample_list(saved(text), SAMPLES, journal).tolist() == [1, 0, 1, 0, 0, 0]
    assert not journal.warnings


@pytest.mark.parametrize("iids", [["ann", "bo"], ["f1_ann", "f2_bo"], ["f1:ann", "f2:bo"]])
def test_a_list_with_families_fits_genotypes_without(iids):
    assert read_sample_list(saved("f2 bo\n"), Samples.unrelated("00", iids), Journal()).tolist() == [0, 1]


@pytest.mark.parametrize("row", ["{} {} 0 0 1 -9\n", "{}\t{}\n", "{1}\n"])
@pytest.mark.parametrize("iids", [["a", '"q"', '"open', 'in"side'], ["a", '"q"', "b"], ["a,1", "a,2", "b;3", "c,4"]])
def test_ids_that_hold_a_table_s_marks_are_listed_as_in_the_fam(iids, row):
    samples, journal = Samples.unrelated(["f"] * (len(iids) + 1), [*iids, "left"]), Journal()
    listed = read_sample_list(saved("".join(row.format("f", iid) for iid in iids)), samples, journal)
    assert listed.tolist() == [1] * len(iids) + [0]
    quoted = "".join('"f","{}"\n'.format(iid.replace('"', '""')) for iid in iids)
    assert (read_sample_list(saved(quoted), samples, journal) == listed).all()
    assert not journal.warnings


def test_numbered_families_are_not_taken_for_individuals():
    samples = Samples.unrelated("1122", "1213")
    assert read_sample_list(saved("2 1\n1 9\n2 8\n"), samples, Journal()).tolist() == [0, 0, 1, 0]
    with pytest.raises(PopstructError, match="names no sample"):
        read_sample_list(saved("1 3\n2 2\n"), samples, Journal())


def test_unknown_ids_are_counted_and_shown():
    journal = Journal()
    assert read_sample_list(saved("f3 twin\nf9 x\nf9 x\nf9 ann\n"), SAMPLES, journal).tolist() == [0, 0, 0, 0, 1, 0]
    assert journal.warnings == ["list.txt names 2 samples that the genotypes do not have: f9 x, f9 ann"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann\ntwin\n", "line 2: the IID twin is ambiguous.*f3, f4"),
        ("", "it is empty.*f1 ann"),
        ("FID IID\n", "it is empty.*f1 ann"),
        ("bob\n", "it has bob.*f1 ann"),
        ("f9 ann\n", "it has f9 ann.*the FIDs differ"),
        ("ann\n7\n", "line 2: the ID 7 is 007"),
        ("f1,ann\nf1,7.0\n", "line 2: the ID 7.0 is 007"),
        ('ann\n"a#b\nNA\n', "line 2.*quotation mark"),
    ],
)
def test_bad_sample_lists_are_refused(text, message):
    with pytest.raises(PopstructError, match=message):
        read_sample_list(saved(text), SAMPLES, Journal())


def test_a_workbook_is_refused_by_name():
    with zipfile.ZipFile("pops.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(PopstructError, match=r"pops.xlsx looks like an \.xlsx.*CSV"):
        read_populations("pops.xlsx", SAMPLES, Journal())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("", "{iid}\t{label}"),
        ("", "{iid}\t\t{label}"),
        ("", "{fid} {iid} {label}"),
        ("", "{iid} {label}"),
        ("", '{iid}  "{label}"'),
        ("", "{iid} U {label}"),
        ("", "{label},{iid}"),
        ("", "{fid}, {iid}, {label} "),
        ("FID IID population\n", "{fid} {iid} {label}"),
        ("sep=;\nMy study\n\nSample;Age;Population;\n", "{iid};3,5;{label};\r\n;;;"),
        ("Name,Study 7\nDate,today\n\nGroup,IID,FID\n", '"{label}" ,"{iid}","{fid}"'),
        ("Origin,IID,FID\n", "{label},{iid},{fid}"),
        ("Animal\tWeight\tBreed\n", "{iid}\t3\t{label}"),
        ('IID,Origin,"Notes,\nif any"\n', '{iid},{label},"a\nb"'),
    ],
)
def test_population_tables_are_joined_by_id(top, row, encoding):
    rows = [row.format(fid=UNIQUE.fid[each], iid=UNIQUE.iid[each], label=LABELS[each]) for each in (3, 1, 0, 2)]
    journal = Journal()
    assert read_populations(saved(top + "\n".join(rows), encoding), UNIQUE, journal).tolist() == LABELS
    assert not journal.warnings


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_refused_with_the_way_out(encoding):
    with pytest.raises(PopstructError, match=r"UTF-16.*save it as UTF-8"):
        read_sample_list(saved("ann\nNA\n", encoding), SAMPLES, Journal())


def test_bytes_that_are_not_utf_8_match_themselves_and_survive():
    write_fileset("x", random_copies(200, 12))
    Path("x.fam").write_bytes(Path("x.fam").read_bytes().replace(b"s3", b"Jos\xe9"))
    Path("pops").write_bytes(b"".join(b"s%d,S\xe1mi\n" % number for number in range(4, 12)))
    done = popstruct("run", "--bfile", "x", "--remove", saved("José\n", "latin-1"), "--pops", "pops", "--out", "y")
    assert b"Jos\xe9\tJos\xe9\tNA\tNA\tNA\tin --remove" in Path("y.removed.tsv").read_bytes()
    assert "Dropped 1 sample: in --remove" in done.stderr
    assert r"S\xe1mi" in popstruct("plot", "y", "--pops", "pops", "--terminal").stdout.decode()


def test_a_list_in_another_encoding_than_the_genotypes_is_told_so():
    journal = Journal()
    read_sample_list(saved("ann\nJosé\n", "cp1252"), Samples.unrelated("00", ["ann", "José"]), journal)
    assert "not UTF-8; save the list in the encoding" in journal.warnings[0]


def test_gaps_and_slips_in_labels_are_warned_of():
    journal = Journal()
    labels = read_populations(saved("ann,CEU\nann,CEU\n007,ceu\nNA,\n"), UNIQUE, journal)
    assert labels.tolist() == ["CEU", "ceu", "", ""]
    assert "no label for 2 samples: f2 a#b, f3 NA" in journal.warnings[0]
    assert "both CEU and ceu" in journal.warnings[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann,CEU\nNA,CEU\nann,YRI\n", "line 3: ann is labelled YRI here and CEU on line 1"),
        ("ann\nNA\n", "no labels"),
        ("IID,pop\nann,Utah, USA\nNA,Kenya\n", "line 2: 3 cells under a header of 2"),
        ("IID pop sex\nann Han Chinese F\n", "line 2: 4 cells under a header of 3"),
    ],
)
def test_bad_population_tables_are_refused(text, message):
    with pytest.raises(PopstructError, match=message):
        read_populations(saved(text), UNIQUE, Journal())


def test_rows_keep_their_line_numbers():
    rows = read_rows(saved('# note\r\n\r\na,"b\nc",\r\n,,\r\n,d\r\n'))
    assert [(row.line, row.fields) for row in rows] == [(3, ["a", "b\nc"]), (6, ["", "d"])]


@pytest.mark.parametrize(
    ("sizes", "founders", "plain"),
    [
        ({"CEU": 20, "YRI": 5, "Ust": 1}, True, True),
        ({"1": 30, "2": 30}, True, True),
        ({"CEU": 60}, True, False),
        ({"0": 60, "CEU": 9}, True, False),
        ({f"FAM{number}": 6 for number in range(9)}, True, False),
        ({"1463": 17, "1362": 15}, False, False),
        ({f"s{number}": 1 for number in range(30)} | {"x": 20}, True, False),
    ],
)
def test_fids_are_labels_only_where_they_plainly_name_populations(sizes, founders, plain):
    fids = [fid for fid, size in sizes.items() for _ in range(size)]
    samples = Samples.unrelated(fids, map(str, range(len(fids))))
    labels = default_populations(samples if founders else replace(samples, father=strings(["dad"] * len(fids))))
    assert labels.tolist() == fids if plain else labels is None


VARIANTS = variants_at(np.array([0, 0, 0, 1, 1]), np.array([10, 20, 30, 10, 20])).changed(
    id=TextColumn.of(["rs1", ".", "1", "rs4;rs5", "."]),
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rs1\n2:20:A:G\nrs1\n", [0, 4]),
        ("SNP\r\nrs1\r\nchr2:20:G:A\r\n", [0, 4]),
        ("rs1 2:20:A:G", [0, 4]),
        ('"rs1"\n"2:20:A:G"\n', [0, 4]),
        ("# two\nrs1\n2:20:A:G\n", [0, 4]),
        ("rs4;rs5\n", [3]),
        ("Hits\n\nCHR,SNP,P\n1,rs1,0.1\n2,rs4;rs5,0.2\n", [0, 3]),
        ("1 rs1 0 10 A G\n1 rs4;rs5 0 10 A G\n1 rs1 0 10 A G\n1 1:20:A:G 0 20 A G\n", [0, 1, 3]),
    ],
)
def test_variant_lists_take_ids_and_sites(text, expected):
    journal = Journal()
    assert np.flatnonzero(read_variant_list(saved(text), VARIANTS, journal)).tolist() == expected
    assert not journal.warnings


def test_the_names_that_we_write_are_read_back():
    written = b"".join(ListNames.of(VARIANTS, VARIANTS).chunks(np.arange(len(VARIANTS)) > 0))
    assert read_variant_list(saved(written.decode()), VARIANTS, Journal()).tolist() == [0, 1, 1, 1, 1]


def test_unknown_variants_are_warned_of_and_a_list_of_nothing_else_is_refused():
    journal = Journal()
    assert read_variant_list(saved("rs1\nrs9\n1:20:A:T\nrs9\n"), VARIANTS, journal).sum() == 1
    assert journal.warnings == ["list.txt names 2 variants that the genotypes do not have: rs9, 1:20:A:T"]
    for text, message in ("rs9\n", "it has rs9.*rs1"), ("\n", "it is empty.*rs1"):
        with pytest.raises(PopstructError, match=message):
            read_variant_list(saved(text), VARIANTS, journal)


def test_columns_that_could_be_words_of_a_label_are_warned_of():
    journal = Journal()
    read_populations(saved("".join(f"{iid} CEU male\n" for iid in UNIQUE.iid)), UNIQUE, journal)
    assert "several words, as in CEU male" in journal.warnings[0]
