"""Lists of regions: a UCSC .bed, PLINK's ranges, or chr:start-end."""

import re

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.regions import Region, Regions
from popstruct_cli.formats.sidefile import Row, read_rows

HEADINGS = (
    re.compile(r"#?\s*(chr|chrom|chromosome|contig|scaffold|seqnames?)", re.IGNORECASE),
    re.compile(r"(chrom)?[ _.]?(start|begin|from|first)(\b|_|pos|bp).*", re.IGNORECASE),
    re.compile(r"(chrom)?[ _.]?(end|stop|to|last)(\b|_|pos|bp).*", re.IGNORECASE),
)
LOCUS = re.compile(r"(\S+):(\d[\d,.e+]*)\s*[-–]\s*(\d[\d,.e+]*)(\s.*)?", re.IGNORECASE)
POSITION = re.compile(r"\d{1,3}(,\d{3})+|\d{1,15}(\.0)?|\d(\.\d+)?e\+?(0?\d|1[0-4])", re.IGNORECASE)
CHROMOSOME = re.compile(r"(chr)?(\d+|X|Y|XY|MT?)|\S+:\d.*", re.IGNORECASE)


def read_regions(path: str) -> Regions:
    """A file named .bed counts from 0 and leaves out each end. Any other counts from 1 and includes both ends."""
    offset = int(path.lower().removesuffix(".gz").endswith(".bed"))
    columns, regions = [0, 1, 2], list[Region]()
    for row in read_rows(path):
        if headed := _heading_columns(row.fields):
            columns = headed
        elif not _is_remark(row.fields) and (regions or _is_meant_as_region(row.fields, columns)):
            regions.append(_parse(row, columns, offset, path))
    if not regions:
        raise PopstructError(f"{path} holds no region; write one a line, as chromosome, start and end in base pairs")
    return Regions(path, regions)


def _heading_columns(fields: list[str]) -> list[int] | None:
    fields = fields[1:] if fields[0] == "#" else fields
    found = [[index for index, field in enumerate(fields) if heading.fullmatch(field)] for heading in HEADINGS]
    return [indices[0] for indices in found] if all(found) else None


def _is_remark(fields: list[str]) -> bool:
    return fields[0].startswith("#") or fields[0].partition(" ")[0] in ("track", "browser")


def _is_meant_as_region(fields: list[str], columns: list[int]) -> bool:
    """False for a title. A mistyped first region must not pass for one."""
    contig, start, end = (fields[column] if column < len(fields) else "" for column in columns)
    return bool(CHROMOSOME.fullmatch(contig)) or any(map(POSITION.fullmatch, (start, end)))


def _parse(row: Row, columns: list[int], offset: int, path: str) -> Region:
    place, shown = f"{path}, line {row.line}", " ".join(row.fields)
    # Thousands separators may have been taken for the ends of fields.
    if locus := LOCUS.fullmatch(re.sub(r"(?<=\d) (?=\d{3}\b)", ",", shown)):
        (contig, *bounds), offset = locus.groups()[:3], 0
    else:
        contig, *bounds = (row.fields[column] if column < len(row.fields) else "" for column in columns)
    if not contig or not all(map(POSITION.fullmatch, bounds)):
        raise PopstructError(
            f"{place}: cannot read {shown!r} as a region; write the chromosome, start and end in whole base pairs, "
            "as in '6 25000000 35000000' or 'chr6:25000000-35000000'"
        )
    start, end = (round(float(bound.replace(",", ""))) for bound in bounds)
    if start > end:
        raise PopstructError(f"{place}: the region starts at {start:,}, after its end at {end:,}; swap the two")
    return Region(contig, start + offset, end)
