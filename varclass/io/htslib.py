"""What BAM, CRAM and VCF input share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pysam

from varclass.errors import VarclassError


@contextmanager
def htslib_errors(path: Path) -> Iterator[str]:
    """Quieten htslib, and put its failures in one line. The path is made absolute so that it can't be read as a URL."""
    if not path.is_file():
        raise VarclassError(f"{path}: No such file; check the path")
    verbosity = pysam.set_verbosity(0)
    try:
        yield str(path.absolute())
    except (OSError, ValueError, NotImplementedError) as error:
        raise VarclassError(
            f"{path}: can't be read ({error}); check that it is whole and made on the model's reference"
        ) from None
    finally:
        pysam.set_verbosity(verbosity)
