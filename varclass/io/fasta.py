"""Streamed FASTA. Records are cut out of large blocks, and their bases are left for compiled code to clean."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from varclass.errors import VarclassError
from varclass.io.archives import open_members

MAX_RECORD_BYTES = 10_000_000
MAX_HEADER_BYTES = 10_000
_BLOCK_BYTES = 1 << 20
_LINE_WIDTH = 80
_SUFFIXES = (".fasta", ".fa", ".fna", ".fas", ".fsa", ".mfa")
_OTHER_FORMATS = {
    (b"@HD", b"@SQ", b"BAM\x01", b"CRAM"): "mapped reads",
    (b"@",): "FASTQ reads",
    (b"LOCUS",): "GenBank",
    (b"##fileformat=VCF",): "VCF",
    (b"PK\x03\x04",): "a spreadsheet, or a zip archive not named .zip",
    (b"%PDF",): "a PDF",
    (b"{", b"["): "JSON or RTF",
    (b"<",): "HTML or XML",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text",
}


class Record(NamedTuple):
    name: str  # the whole header
    sequence: bytes  # as in the file: any case, with line ends and gaps
    with_minor: bytes = b""  # from reads: the same, with ambiguity codes for minor alleles too


def read_fasta(paths: Iterable[Path]) -> Iterator[Record]:
    """The records of FASTA files, and of the FASTA files inside tar and zip archives."""
    for path in paths:
        for source, handle in open_members(path, _SUFFIXES, "FASTA"):
            yield from parse_fasta(handle, source)


def parse_fasta(handle: IO[bytes], source: str) -> Iterator[Record]:
    pending = handle.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    if not pending:
        raise VarclassError(f"{source}: the file is empty; give a FASTA file with at least one record")
    if not pending.startswith(b">"):
        raise VarclassError(f"{source}: not FASTA, it looks like {_guess_format(pending)}; give genomes as FASTA")
    number = 1
    while True:
        start = search = 0
        while (end := pending.find(b">", search + 1)) >= 0:
            search = end
            # A ">" in a header is text. Anywhere else it opens a record, as when files are joined without a line end.
            if (header_end := _line_end(pending, start, end)) < end:
                yield _record(pending, start, header_end, end, source, number)
                start, number = end, number + 1
            elif end - start > MAX_HEADER_BYTES:
                break
        block = handle.read(_BLOCK_BYTES)
        header_end = _line_end(pending, start, len(pending))
        if not block:
            yield _record(pending, start, header_end, len(pending), source, number)
            return
        _check_size(header_end - start, len(pending) - start, source, number)
        pending = pending[start:] + block


def _line_end(data: bytes, start: int, end: int) -> int:
    for mark in (b"\n", b"\r"):
        if (found := data.find(mark, start, end)) >= 0:
            end = found
    return end


def _record(data: bytes, start: int, header_end: int, end: int, source: str, number: int) -> Record:
    _check_size(header_end - start, end - start, source, number)
    name = data[start + 1 : header_end].decode(errors="backslashreplace").strip()
    return Record(name, data[header_end:end].removesuffix(codecs.BOM_UTF8))  # the mark of a file joined on after it


def _check_size(header: int, record: int, source: str, number: int) -> None:
    if header > MAX_HEADER_BYTES:
        raise VarclassError(f"{source}: record {number} has a header of over {MAX_HEADER_BYTES:,} bytes; shorten it")
    if record > MAX_RECORD_BYTES:
        raise VarclassError(f"{source}: record {number} is over {MAX_RECORD_BYTES:,} bytes; give viral genomes only")


def _guess_format(start: bytes) -> str:
    for marks, name in _OTHER_FORMATS.items():
        if start.startswith(marks):
            return name
    line = start[:1000].splitlines()[0]
    if b"\0" in start[:1000]:
        return "binary data"
    if not line.upper().strip(b"ACGTUN- "):
        return "a sequence without its '>' header line"
    return "a table" if any(separator in line for separator in b"\t,;") else "plain text"


def write_fasta(handle: IO[str], records: Iterable[Record]) -> None:
    for name, sequence, _ in records:
        text = sequence.decode()
        handle.write(f">{name}\n")
        handle.writelines(text[start : start + _LINE_WIDTH] + "\n" for start in range(0, len(text), _LINE_WIDTH))
