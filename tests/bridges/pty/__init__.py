import sys
from pathlib import Path

STAND_IN = (sys.executable, "-I", str(Path(__file__).with_name("stand_in.py")))
