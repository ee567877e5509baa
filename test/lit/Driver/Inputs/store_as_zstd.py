"""Replace each file below a folder by NAME.zst, a zstd frame of raw blocks."""

import sys
from pathlib import Path

BLOCK = 1 << 16

for file in [path for path in Path(sys.argv[1]).rglob("[!.]*") if path.is_file()]:
    data = file.read_bytes()
    frame = b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little")
    for start in range(0, len(data), BLOCK):
        block, is_last = data[start : start + BLOCK], start + BLOCK >= len(data)
        frame += (len(block) << 3 | is_last).to_bytes(3, "little") + block
    Path(f"{file}.zst").write_bytes(frame)
    file.unlink()
