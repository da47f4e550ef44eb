"""Speed as ratios to a peer, measured side by side: python -m tests.benchmarks OUT.json"""

import itertools
import json
import sys
from pathlib import Path

from tests.benchmarks import cpa, ttest

ratios = {}
for name, ratio in itertools.chain(ttest.ratios(), cpa.ratios()):
    print(f"{name}: {ratio:.2f}", flush=True)
    ratios[name] = round(ratio, 2)
output = Path(sys.argv[1])
output.parent.mkdir(parents=True, exist_ok=True)
output.write_text(json.dumps(ratios, indent=2) + "\n")
