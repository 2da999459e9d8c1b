"""PLINK 2 filesets: .pgen, .pvar and .psam."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from popstruct_cli.core.calls import CallSource
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import TextColumn, decode
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes import plink
from popstruct_cli.formats.genotypes.assembly import Fileset
from popstruct_cli.formats.genotypes.fields import BYTES_PER_SAMPLE, SiteText, require_distinct, split_rows
from popstruct_cli.formats.genotypes.headers import read_header
from popstruct_cli.formats.genotypes.limits import require_count
from popstruct_cli.formats.genotypes.packed_file import FileBytes, head_of
from popstruct_cli.formats.genotypes.pgen_calls import FIXED_TYPES, HEADER, VARIABLE_WIDTH, PgenCalls, PgenDosages
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.io.byte_stream import ByteStream, open_stream
from popstruct_cli.formats.io.extras import import_extra
from popstruct_cli.kernels.parse.text import count_byte, count_line_ends

ID_COLUMNS = "FID", "IID", "SID", "PAT", "MAT", "SEX"


def open_fileset(paths: Sequence[str], engine: Engine, field: str = "auto") -> Fileset:
    psam, pvar, pgen = paths
    if field == "DS":
        import_extra("pgenlib", pgen)
    with open_stream(psam, engine) as stream:
        samples = _read_psam(stream)
    with open_stream(pvar, engine) as stream:
        variants = _read_pvar(stream)
    store, shape, remarks = FileBytes.at(pgen), (len(samples), len(variants)), Counter[tuple[str, str]]()
    head = head_of(store, HEAD_BYTES)
    calls: CallSource
    if head.startswith(plink.BED_MAGIC):
        calls = plink.bed_calls(store, *shape, psam, pvar, engine)
    else:
        if not head.startswith(plink.BED_MAGIC[:2]) or len(head) < HEADER.size:
            raise PopstructError(f"{pgen} is not a whole .pgen; it looks like {looks_like(head)}")
        _, mode, n_variants, n_samples, control = HEADER.unpack_from(head)
        if mode not in (*FIXED_TYPES, *VARIABLE_WIDTH) or control & 8:
            raise PopstructError(
                f"{pgen} has storage mode {mode:#04x} and layout {control & 15}, which is not supported; write it "
                "again with plink2 --make-pgen"
            )
        if (n_samples, n_variants) != shape:
            raise PopstructError(
                f"{pgen} has {n_samples:,} samples and {n_variants:,} variants, but {psam} lists {shape[0]:,} and "
                f"{pvar} lists {shape[1]:,}; the three files do not belong together"
            )
        calls = hard_calls = PgenCalls(store, *shape, mode, control)
        calls.read(np.array([n_variants - 1]))  # a cut file fails here
        if field == "DS":
            listed = variants.take(variants.where(lambda part: count_byte(part.allele1, ord(",")) > 0))
            calls = dosages = PgenDosages(store, *shape, listed.index, count_byte(listed.allele1, ord(",")))
            engine.resources.take(calls, engine.resources.threads * dosages.reader_bytes, f"the index of {pgen}")
        else:
            remark = "with dosages as the hard calls that plink2 made of them; `--field DS` reads dosages"
            remarks["variant", remark] = hard_calls.count_dosages()
    return Fileset(psam, samples, variants, calls, lists_alleles=True, remarks=remarks)


def _titles(line: bytes) -> list[str]:
    return decode(line).removeprefix("#").split()


def _read_psam(stream: ByteStream) -> Samples:
    header = read_header(stream, (b"#FID", b"#IID"))
    if header.titles is None:
        return plink.read_fam(stream)
    titles, name = _titles(header.titles), stream.name
    if "IID" not in titles:
        raise PopstructError(f"{name}, line {header.n_lines}: the header has no column IID")
    text = stream.text(BYTES_PER_SAMPLE + 8 * len(titles))
    fields = split_rows(text, 0, len(titles), name, f"the header has {len(titles)}", header.n_lines, or_more=True)
    require_count(len(fields), "samples", name)

    def column(title: str | None, default: str) -> list[str]:
        return fields.columns[titles.index(title)].tolist() if title in titles else [default] * len(fields)

    sex = [plink.SEXES.get(each.upper(), "0") for each in column("SEX", "0")]
    phenotype = column(next((title for title in titles if title not in ID_COLUMNS), None), "-9")
    fid, iid, father, mother = (strings(column(title, "0")) for title in ("FID", "IID", "PAT", "MAT"))
    if "SID" in titles:
        counts = Counter(zip(fid, iid, strict=True))
        if (shared := np.array([counts[pair] > 1 for pair in zip(fid, iid, strict=True)])).any():
            iid[shared] += "_" + strings(column("SID", "0"))[shared]
            stream.engine.journal.warn(
                f"samples of {name} that share an IID are named IID_SID: {examples(iid[shared].tolist())}"
            )
    return require_distinct(Samples(fid, iid, father, mother, strings(sex), strings(phenotype)), name, fields.line)


def _read_pvar(stream: ByteStream) -> Variants:
    header = read_header(stream, (b"#CHROM",))
    if header.titles is None:
        return plink.read_bim(stream)
    titles, name, n_lines = _titles(header.titles), stream.name, header.n_lines
    wanted = "CHROM", "ID", "CM", "POS", "ALT", "REF"
    if absent := [title for title in wanted if title not in (*titles, "CM")]:
        raise PopstructError(f"{name}, line {n_lines}: the header has no column {absent[0]}")
    places = [titles.index(title) if title in titles else -1 for title in wanted]
    sites = SiteText(name, stream.engine.resources)
    for text in stream.whole_lines():
        fields = split_rows(text, 0, max(places) + 1, name, f"the header has {len(titles)}", n_lines, or_more=True)
        zeros = TextColumn.repeat("0", len(fields))
        sites.add([fields.columns[place] if place >= 0 else zeros for place in places], fields.place)
        n_lines += count_line_ends(text)
    return sites.variants()
