"""One run of a command: its budget, its outputs and its provenance."""

import gc
import json
import os
import secrets
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from popstruct_cli import __version__
from popstruct_cli.cli.console import say
from popstruct_cli.cli.options import General, LargeRuns
from popstruct_cli.core.choices import ANALYSIS_SEED
from popstruct_cli.core.errors import PopstructError, UsageError
from popstruct_cli.core.wording import examples
from popstruct_cli.formats.io.outputs import Outputs

if TYPE_CHECKING:
    from popstruct_cli.core.arrays import Table
    from popstruct_cli.core.genotypes import Genotypes
    from popstruct_cli.engine.passes import Engine

FILES_NAMED = 3
GENOTYPE_FILES = ".bed", ".bim", ".fam"


@dataclass(frozen=True)
class Writes:
    always: Sequence[str]
    """The suffixes of the files that --out always gives, which are checked before the work starts."""
    piecemeal: bool
    """Whether each file stands by itself, so that one from an earlier run holds until an input changes."""


@dataclass
class Job:
    engine: "Engine"
    out: str | None
    seed: int
    outputs: Outputs = field(default_factory=Outputs)
    facts: dict[str, Any] = field(default_factory=dict)
    """Counts and results for the provenance file."""
    answer: str = ""
    """The closing message."""

    def reads(self, path: str) -> str:
        """Declare an input file, so that it is recorded and never overwritten."""
        self.outputs.note_input(path)
        return path

    def note_used(self, genotypes: "Genotypes") -> None:
        """Say and record what the analysis kept."""
        self.facts["used"] = {"samples": genotypes.n_samples, "variants": genotypes.n_variants}
        self.engine.journal.note(f"Used {genotypes.shape_text}")

    def write(self, suffix: str, chunks: Iterable[bytes | memoryview], main: bool = False) -> None:
        """Write a file under --out. Without --out the main result goes to standard output, and the others nowhere."""
        if self.out is not None:
            self.outputs.write(self.out + suffix, chunks)
        elif main:
            write_standard_output(chunks)

    def write_table(self, suffix: str, table: "Table", main: bool = False) -> None:
        from popstruct_cli.formats.results.tables import table_chunks

        self.write(suffix, table_chunks(table), main)

    def expect_genotypes(self) -> None:
        """Call before the work, in a command whose result is genotypes."""
        if self.out is not None:
            self.outputs.plan(self.out + suffix for suffix in GENOTYPE_FILES)
        elif sys.stdout.isatty():
            raise UsageError("genotypes are not written to a terminal; give --out PREFIX, or pipe them to a command")

    def write_genotypes(self, genotypes: "Genotypes") -> None:
        """Write a fileset, or the stream. Do this last: a whole stream tells the next command that this one worked."""
        from popstruct_cli.formats.genotypes import plink, stream

        self.facts["written"] = {"samples": genotypes.n_samples, "variants": genotypes.n_variants}
        if self.out is None:
            stream.widen_pipe(sys.stdout.buffer)
            write_standard_output(stream.stream_chunks(genotypes, self.engine))
        else:
            from popstruct_cli.methods.qc.rounding import as_calls

            genotypes = as_calls(genotypes, self.engine, "a .bed", every_variant=True)
            self.write(".fam", plink.fam_chunks(genotypes.samples))
            self.write(".bim", plink.bim_chunks(genotypes.variants, self.engine))
            self.write(".bed", plink.bed_chunks(genotypes, self.engine))


def write_standard_output(chunks: Iterable[bytes | memoryview]) -> None:
    for chunk in chunks:
        unwritten = memoryview(chunk)
        try:
            while unwritten:
                unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
        except BrokenPipeError:
            raise SystemExit(128 + signal.SIGPIPE) from None
        except OSError as error:
            raise PopstructError(f"cannot write to standard output: {error.strerror}") from error


@contextmanager
def start_job(
    name: str, general: General, large: LargeRuns, options: Mapping[str, Any], writes: Writes, draws_seed: bool
) -> Iterator[Job]:
    from popstruct_cli.engine.resources import Resources

    started = time.time()
    resources = Resources.choose(general.threads, general.memory)
    resources.cap_libraries()

    from popstruct_cli.cli.journal import ConsoleJournal
    from popstruct_cli.cli.unused_imports import defer_numpy_tools
    from popstruct_cli.engine.passes import Engine

    defer_numpy_tools()
    gc.freeze()
    gc.enable()
    journal = ConsoleJournal(general.quiet)
    seed = general.seed if general.seed is not None else secrets.randbits(31) if draws_seed else ANALYSIS_SEED
    job = Job(Engine(resources, journal), general.out, seed, Outputs(general.out))
    if job.out is not None and not os.path.basename(job.out):
        raise UsageError(f"--out {job.out!r} needs the start of a file name, such as {job.out}cohort")
    with closing(job.outputs):
        if job.out is not None:
            job.outputs.plan(job.out + suffix for suffix in (*writes.always, f".{name}.json"))
        if draws_seed and general.seed is None:
            journal.note(f"Seed {seed}")
        with _large_run(job, large, general):
            yield job
        with job.outputs.turn():
            outdated, standing = ([], []) if job.out is None else _earlier_files(job, job.out, name, writes)
            if job.out is not None:
                files = job.outputs.written | {path: os.path.getsize(path) for path in standing}
                record = _provenance(job, name, options, started, files)
                job.write(f".{name}.json", [json.dumps(record, indent=2, default=_plain).encode(), b"\n"])
            if moved := job.outputs.publish(outdated):
                journal.warn(
                    f"moved aside what an earlier {name} wrote and this one did not: {', '.join(moved.values())}"
                )
    if job.engine.checkpoints:
        job.engine.checkpoints.clear()
    if job.outputs.written:
        paths = list(job.outputs.written)
        journal.note(f"Wrote {examples(paths, len(paths) if len(paths) <= 2 * FILES_NAMED else FILES_NAMED)}")
    if job.answer and not general.quiet:
        say(job.answer)


def _earlier_files(job: Job, prefix: str, name: str, writes: Writes) -> tuple[list[str], list[str]]:
    """What this command wrote here before and has not written now: the outdated files, and those that stand."""
    from popstruct_cli.formats.results.records import files_left_by, read_records

    outputs, records, journal = job.outputs, read_records(prefix), job.engine.journal
    if name not in records and os.path.exists(f"{prefix}.{name}.json"):
        journal.warn(f"cannot read the earlier {prefix}.{name}.json, so files of that run may remain beside the new")
    own: list[str] = []
    for command, record in records.items():
        files = files_left_by(record, prefix, records)
        left = [path for path in files if path not in outputs.written and not outputs.is_input(path)]
        if command == name:
            own = left
        elif left and (replaced := [path for path in files if path in outputs.written]):
            journal.warn(f"replaced {replaced[0]} of an earlier {command}, whose {', '.join(left)} may not go with it")
    changed = max(map(os.path.getmtime, filter(os.path.exists, outputs.inputs)), default=0)
    standing = [path for path in own if writes.piecemeal and os.path.getmtime(path) >= changed]
    return [path for path in own if path not in standing], standing


@contextmanager
def _large_run(job: Job, large: LargeRuns, general: General) -> Iterator[None]:
    from popstruct_cli.engine.checkpoints import Checkpoints

    engine = job.engine
    if prefix := large.checkpoint or job.out:
        engine.checkpoints = Checkpoints(prefix, large.checkpoint_every, engine.journal)
    if large.scheduler and large.slurm:
        raise UsageError("give --scheduler or --slurm, not both")
    if large.slurm_option and not large.slurm:
        raise UsageError("--slurm-option needs --slurm N")
    if not (large.scheduler or large.slurm):
        yield
        return
    from popstruct_cli.engine.cluster import connect
    from popstruct_cli.engine.slurm import Slurm

    slurm = Slurm(
        large.slurm or 0, general.threads or engine.resources.threads, general.memory, large.slurm_option or []
    )
    with connect(large.scheduler or slurm, engine.journal) as engine.cluster:
        yield


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _provenance(
    job: Job, name: str, options: Mapping[str, Any], started: float, outputs: Mapping[str, int]
) -> dict[str, Any]:
    journal = job.engine.journal
    loaded = [library for library in ("numpy", "scipy", "llvmlite", "msprime") if library in sys.modules]
    return {
        "program": "popstruct",
        "version": __version__,
        "command": name,
        "arguments": sys.argv[1:],
        "options": dict(options),
        "inputs": [{"path": os.path.abspath(path), "bytes": size} for path, size in job.outputs.inputs.items()],
        "outputs": list(outputs),
        "output_bytes": {path.removeprefix(job.out or ""): size for path, size in outputs.items()},
        "seed": job.seed,
        "threads": job.engine.resources.threads,
        "libraries": {"python": sys.version.split()[0]} | {each: sys.modules[each].__version__ for each in loaded},
        "started": datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        "seconds": round(time.time() - started, 3),
        "dropped": [
            {"kind": each.kind, "count": len(each.removed), "reason": each.reason} for each in journal.removals
        ],
        "warnings": journal.warnings,
        **job.facts,
        "answer": job.answer,
    }
