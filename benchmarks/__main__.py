"""Every benchmark: python -m benchmarks [SIZE...]. Each module also runs alone."""

import sys

from benchmarks import commands, core, proofs, recording, verifying, viewer

sizes = [int(size) for size in sys.argv[1:]] or commands.SIZES
for module, arguments in {
    core: (),
    recording: (),
    verifying: (),
    commands: sizes,
    proofs: (sizes[0], sizes[-1]),
    viewer: (sizes[0], sizes[-1]),
}.items():
    print(f"\n{module.__name__}", flush=True)
    module.main(*arguments)
