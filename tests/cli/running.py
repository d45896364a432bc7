import subprocess
import sys


def microdet(*arguments):
    command = [sys.executable, "-m", "microdet", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")
