"""Write manifest.json and inputs/ beside this script, or into the folder given."""

import sys
from pathlib import Path

from generator import approvals, core, jac_hjs, ledgers, proofs, traces
from generator.suite import Suite

if __name__ == "__main__":
    suite = Suite()
    for part in core, jac_hjs, traces, ledgers, proofs, approvals:
        part.add_to(suite)
    suite.write(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
    print(f"{len(suite.cases)} cases")
