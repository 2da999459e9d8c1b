"""A template as one file that needs nothing else."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2

from popstruct_cli import __version__
from popstruct_cli.core.printable import printable
from popstruct_cli.core.wording import counted, examples, which_pcs
from popstruct_cli.kernels.jit import code_cache
from popstruct_cli.report.page.explorer import allowed_scripts
from popstruct_cli.report.page.svg import swatch


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling a template takes longer than filling it. Jinja checks the code against its source."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        if code := code_cache.fetch(self._name(bucket)):
            bucket.bytecode_from_string(code)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        code_cache.store(self._name(bucket), bucket.bytecode_to_string())

    @staticmethod
    def _name(bucket: jinja2.bccache.Bucket) -> str:
        """The code also depends on Jinja, and on the settings in this file."""
        settings = zlib.crc32(Path(__file__).read_bytes() + Path(jinja2.__file__).read_bytes())
        return f"template-{bucket.key}-{settings:08x}"


def page_chunks(template: str, scripts: Iterable[bytes], **content: Any) -> Iterator[bytes]:
    """The template extends base.html. The `scripts` come last, so that the text shows while they load."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "examples": examples, "which_pcs": which_pcs, "swatch": swatch}
    environment.filters |= {"thousands": "{:,}".format}
    page = environment.get_template(template).render(version=__version__, allowed_scripts=allowed_scripts(), **content)
    yield printable(page).encode()
    yield from scripts
    yield b"</body>\n</html>\n"
