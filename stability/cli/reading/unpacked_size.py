"""Refuses a small workbook or Parquet file that would be too large in memory, before it is read."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from stability.cli import limits
from stability.cli.limits import require_few_bytes, require_few_cells

if TYPE_CHECKING:
    from pyarrow import Array
    from pyarrow.parquet import FileMetaData

#: Bytes to read at a time.
BLOCK = 2**22
#: The end of a cell's number or text in a sheet's XML, unless that is empty.
VALUE_END = re.compile(rb"</(?<!></)(?:\w+:)?[vt]>(?:</(?:\w+:)?is>)?</(?:\w+:)?c>")
#: Rows of Parquet to unpack at a time, where their text is spelt out and where it is in codes.
FEW_ROWS = 256
MANY_ROWS = 2**20


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Measure each sheet from its XML, since the size that it states may be wrong."""
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.at_most(limits.MAX_BYTES, unpacked, "bytes once unpacked", "Save it as CSV.")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as xml:
                _check_sheet(xml)


def _check_sheet(xml: IO[bytes]) -> None:
    """Take the rows that hold a value, times the fullest row, as the least size of the table."""
    n_rows = 0
    width = 0
    while block := xml.read(BLOCK):
        # The last piece is an unfinished row, which is counted with the next block.
        rows = block.split(b"row>")[:-1]
        n_rows += sum(1 for row in rows if VALUE_END.search(row))
        # To count the cells of every row would be slow, and the longest stands for them.
        longest = max(rows, key=len, default=b"")
        width = max(width, len(VALUE_END.findall(longest)))
        require_few_cells((n_rows - 1) * width)


def check_parquet(data: bytes, metadata: "FileMetaData") -> None:
    """Measure a file from its metadata, and then count the text that it stores in short."""
    from pyarrow.parquet import ParquetFile

    n_values = 0  # a cell that holds a list has several
    n_bytes = 0
    in_codes = []
    in_differences = []
    for k in range(metadata.num_columns):
        column = metadata.schema.column(k)
        chunks = [metadata.row_group(group).column(k) for group in range(metadata.num_row_groups)]
        count = sum(chunk.num_values for chunk in chunks)
        stored = sum(chunk.total_uncompressed_size for chunk in chunks)
        encodings = " ".join(encoding for chunk in chunks for encoding in chunk.encodings)
        n_values += count
        require_few_bytes(stored)
        if column.physical_type != "BYTE_ARRAY":
            n_bytes += max(stored, count * column.length)
        elif "DELTA" in encodings:
            in_differences.append(column.path)
        elif "DICTIONARY" in encodings:
            in_codes.append(column.path)
        else:
            n_bytes += stored
    require_few_cells(n_values)
    require_few_bytes(n_bytes)

    file = ParquetFile(io.BytesIO(data), metadata=metadata, read_dictionary=in_codes)
    batch_sizes = dict.fromkeys(in_codes, MANY_ROWS) | dict.fromkeys(in_differences, FEW_ROWS)
    for path, batch_size in batch_sizes.items():
        for group in range(metadata.num_row_groups):
            for batch in file.iter_batches(batch_size, row_groups=[group], columns=[path]):
                n_bytes += sum(_text_sizes(batch.column(0)))
                require_few_bytes(n_bytes)


def _text_sizes(cells: "Array") -> Iterator[int]:
    """Yield the bytes of text in some cells, or in each of their parts."""
    from pyarrow import compute, types

    if types.is_dictionary(cells.type):
        lengths = compute.binary_length(cells.dictionary).take(cells.indices)
        yield compute.sum(lengths, min_count=0).as_py()
    elif types.is_struct(cells.type):
        for part in cells.flatten():
            yield from _text_sizes(part)
    elif types.is_nested(cells.type):
        yield from _text_sizes(cells.values)
    else:
        yield cells.nbytes
