"""schemathesis against a service of its own on the simulator. Exits with 1 if it finds a 5xx.

python -m benchmarks.fuzz [--examples 100]
"""

import argparse
import sys
import tempfile

from tests.server.launch import fuzz, serving

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, help="for each operation")
    examples = parser.parse_args().examples
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("--camera", "sim", sim={"frames_per_s": 10}) as service,
    ):
        run = fuzz(service, examples, folder)
        print(run.stdout, run.stderr)
    sys.exit(run.returncode)
